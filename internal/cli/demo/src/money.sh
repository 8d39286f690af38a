# Prints an amount of cents as money.
echo "$(($1 / 100)).$(($1 % 100))"
