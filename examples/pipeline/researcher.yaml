- expect: "Find the facts on: "
  text: Heat and time draw tannins from the leaf.
