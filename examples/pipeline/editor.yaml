- expect: it is a good idea to use cooler water
  text: Use cooler water, and steep briefly.
