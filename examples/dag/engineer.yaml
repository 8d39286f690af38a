- expect: no space left on device
  text: The backup disk is full.
