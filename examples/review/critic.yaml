- expect: a very good way to take a break
  text: '{"ok": false, "why": "Cut it to four words."}'
- expect: Steep. Sip. Slow down.
  text: '{"ok": true}'
