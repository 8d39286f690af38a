# The apology is skipped. If it ran, it would not meet this expectation.
- expect: "Report a low incident: The backup disk is full."
  text: The backup failed on a full disk. Severity is low.
