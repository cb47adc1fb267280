rubric:
  - >-
    The prose has no misspelt word and no word mistaken for another, such as "their" for "there". Code, commands, names
    and consistent regional spellings are not errors.
  - >-
    The prose has no grammatical error, such as a missing or doubled word or a verb that disagrees with its subject.
    Fragments in headings, lists and tables, and matters of taste, are not errors.
  - >-
    The page uses one term, spelt one way, for each thing that it describes.
