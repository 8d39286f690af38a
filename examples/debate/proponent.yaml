- expect: Round 1.
  text: One commit can change every caller.
- expect: Every build gets slower.
  text: A cache builds only what changed.
