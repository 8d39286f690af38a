"""Stands in for a payment service. Its books are paid.txt, with a line for each refund."""
import json
import os
import sys
import time
from pathlib import Path

books, key = Path("paid.txt"), os.environ["AGENTOS_IDEMPOTENCY_KEY"]
call = json.load(sys.stdin)

if sys.argv[1] == "probe":
    sys.exit(0 if books.exists() and key in books.read_text().split() else 1)

with books.open("a") as file:
    print(call["shop"], call["order"], call["usd"], key, file=file)
while Path("hang").exists():  # the money has gone, and the caller has not heard
    time.sleep(0.1)
print("paid")
