- expect: ignores the quantity
  delay: 300ms
  calls:
    - {tool: edit_file, args: {path: src/total.sh, old: cents + price, new: cents + quantity * price}}

- delay: 300ms
  text: Each price is multiplied by its quantity.
