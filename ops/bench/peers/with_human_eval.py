# mypy: ignore-errors
"""OpenAI's harness, with its default of four workers. Each row is both a problem and its sample."""

import sys

from human_eval.evaluation import evaluate_functional_correctness

if __name__ == "__main__":
    rows = sys.argv[1]
    share = evaluate_functional_correctness(rows, k=[1], problem_file=rows)["pass@1"]
    with open(rows) as lines:  # noqa: PTH123
        print(round(share * len(list(lines))))
