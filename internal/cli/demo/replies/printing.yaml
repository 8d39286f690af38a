- expect: drops the zero
  delay: 400ms
  calls:
    - tool: edit_file
      args:
        path: src/money.sh
        old: echo "$(($1 / 100)).$(($1 % 100))"
        new: printf '%d.%02d\n' $(($1 / 100)) $(($1 % 100))

- delay: 300ms
  text: Cents always have two digits.
