# Each reply checks what the tools really returned before it is played.
- text: I'll read the code first.
  delay: 200ms
  calls:
    - {tool: list_files}
    - {tool: read_file, args: {path: src/total.sh}}

- expect: cents + price
  text: It ignores the quantity.
  delay: 200ms
  calls:
    - {tool: edit_file, args: {path: src/total.sh, old: cents + price, new: cents + quantity * price}}

- text: That should be all.
  delay: 200ms

- expect: 'got 10.5, want 10.05'
  text: "The check found a second bug: cents below 10 lose their zero."
  delay: 400ms
  calls:
    - tool: edit_file
      args:
        path: src/total.sh
        old: echo "$((cents / 100)).$((cents % 100))"
        new: printf '%d.%02d\n' $((cents / 100)) $((cents % 100))

- delay: 400ms
  text: Totals now multiply each price by its quantity, and always show two digits of cents.
