- expect: Find what the release changes.
  text: Search now works offline.
