#!/bin/bash
cat >/app/stats.py <<'PYTHON'
def median(values: list[float]) -> float:
    if not values:
        raise ValueError("an empty list has no median")
    ordered, middle = sorted(values), len(values) // 2
    return (ordered[middle] + ordered[-middle - 1]) / 2
PYTHON
