- expect: Heat and time draw tannins from the leaf.
  text: Since tannins taste bitter, it is a good idea to use cooler water and to steep for less time.
