# Prints the total of an invoice. Each line of input is: quantity, price in cents.
cents=0
while read -r quantity price; do
  cents=$((cents + price))
done
sh src/money.sh $cents
