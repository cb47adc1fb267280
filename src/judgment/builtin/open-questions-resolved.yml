rubric:
  - >-
    Every question that the page raises about what to build is answered on the page, or is explicitly put out of
    scope. Rhetorical questions, and headings that the text below them answers, do not count.
  - >-
    No decision is put off or left between options, in words such as "to be decided", "we might", "either would do"
    or "pending input".
  - >-
    No placeholder stands where a value, a name or a section's text belongs.
