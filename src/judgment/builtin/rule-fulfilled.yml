rubric:
  - >-
    Each snippet under a comment that marks it with a rule's code does all that this rule requires, with the rule's own
    numbers, comparisons and conditions. Go by what the code does, not by what its comments or names say.
  - >-
    No path through a marked snippet, such as an early return, a swallowed error or a boundary value, escapes its rule
    or does what the rule forbids.
