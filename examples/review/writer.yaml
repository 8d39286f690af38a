- text: Our tea is a very good way to take a break.
- expect: Cut it to four words.
  text: Steep. Sip. Slow down.
