rubric:
  - >-
    The page says, in its title or near its start, what it is about.
  - >-
    Every name, abbreviation and term that is particular to this project or team is explained on the page, or linked
    to its explanation. Terms that any experienced programmer knows need neither.
  - >-
    Nothing on the page depends on something that a new reader cannot look up, such as a past meeting, a chat thread,
    "the usual way", or asking a certain person.
  - >-
    Wherever the page tells the reader to do something, it gives what they need for it: the command, the file or the
    value, or a link to them. A page with no instructions meets this.
