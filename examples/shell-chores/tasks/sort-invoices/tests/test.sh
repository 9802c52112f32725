#!/bin/bash
# A third of the reward for each invoice in its place.
right=0
for invoice in 2023/paper.txt '2024/rent 2023.txt' 2024/toner.txt; do
  if grep -q "^Date: ${invoice%/*}" "/app/archive/$invoice" && [ ! -e "/app/inbox/${invoice#*/}" ]; then
    right=$((right + 1))
  fi
done
echo "$right of 3 invoices are in their place."
python3 -c "print($right / 3)" >/logs/verifier/reward.txt
