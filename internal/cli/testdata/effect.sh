# Adds the call's key to the file "effects". While a file "before" or "after"
# exists it waits at that point, and says so by writing its pid to "held".
hold() { while [ -e "$1" ]; do echo $$ >held; sleep 0.05; done; }
hold before
echo "$AGENTOS_IDEMPOTENCY_KEY" >>effects
hold after
echo "did $(cat)"
