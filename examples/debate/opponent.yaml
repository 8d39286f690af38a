- expect: One commit can change every caller.
  text: Every build gets slower.
- expect: A cache builds only what changed.
  text: Someone has to run that cache.
