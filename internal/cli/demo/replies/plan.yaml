# A reply with `expect` checks what the tools really returned before it is played.
- text: I'll read the code first.
  delay: 200ms
  calls:
    - {tool: read_file, args: {path: src/total.sh}}
    - {tool: read_file, args: {path: src/money.sh}}

- expect: cents + price
  delay: 300ms
  text: total.sh ignores the quantity, and money.sh drops the zero of cents below 10.
