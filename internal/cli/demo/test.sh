status=0
expect() {
  got=$(printf "$1" | sh src/total.sh)
  [ "$got" = "$2" ] || { echo "FAIL: got $got, want $2"; status=1; }
}
expect '1 1250\n' 12.50
expect '3 1250\n2 100\n' 39.50
expect '5 201\n' 10.05
exit $status
