rubric:
  - >-
    Each item that the page marks as done is borne out by the reference material, or is older work about which that
    material says nothing. An item that the diff newly marks as done needs code in the diff or the context that does
    it; a stub, a TODO or a skipped test does not.
  - >-
    No claim on the page that tests, builds or checks pass is contradicted by the results of the gates, and none is
    newly made about a gate that has no result.
  - >-
    No work that the page calls done belongs to a run that is open or abandoned, or to a criterion that is not done.
  - >-
    Any total, percentage or overall status on the page agrees with the items that it sums up. A page without one
    meets this.
