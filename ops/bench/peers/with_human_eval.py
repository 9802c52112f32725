# mypy: ignore-errors
"""OpenAI's harness, at its quickest with a worker for each core. A row is both a problem and its sample."""

import os
import sys
from pathlib import Path

from human_eval.evaluation import evaluate_functional_correctness

if __name__ == "__main__":
    rows = sys.argv[1]
    share = evaluate_functional_correctness(rows, k=[1], n_workers=os.cpu_count(), problem_file=rows)[
        "pass@1"
    ]
    print(round(share * len(Path(rows).read_text().splitlines())))
