#!/bin/bash
PYTHONPATH=/app python3 -B - <<'PYTHON'
from stats import median

values = [4, 1, 3, 2]
assert median(values) == 2.5, "the median of an even number of values is the mean of the middle two"
assert values == [4, 1, 3, 2], "the list was changed"
assert median([9, 1, 5]) == 5
try:
    median([])
except ValueError:
    print("All checks passed.")
else:
    raise AssertionError("an empty list must raise ValueError")
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
