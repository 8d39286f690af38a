- delay: 200ms
  calls:
    - {tool: read_file, args: {path: src/total.sh}}

- expect: quantity * price
  calls:
    - {tool: read_file, args: {path: src/money.sh}}

- expect: "%02d"
  delay: 300ms
  text: '{"ok": true, "why": "Totals now multiply each price by its quantity, and always show two digits of cents."}'
