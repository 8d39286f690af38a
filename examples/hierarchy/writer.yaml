- expect: Search now works offline.
  text: The new release searches with no network.
