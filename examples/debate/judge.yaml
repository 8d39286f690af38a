- expect: "For: A cache builds only what changed. Against: Someone has to run that cache."
  text: The motion carries, if someone owns the build cache.
