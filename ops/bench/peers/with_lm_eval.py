# mypy: ignore-errors
"""lm-evaluation-harness at its quickest: no index of its own tasks, no tokenizer, no bootstrap, no log."""

import json
import sys
from pathlib import Path

from datasets import Dataset
from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager

path, url, concurrency = sys.argv[1:]
rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
last_answer = {"function": "regex", "regex_pattern": r"A: *(.*)", "group_select": -1}
task = {
    "task": "recorded",
    "custom_dataset": lambda **_: {"test": Dataset.from_list(rows)},
    "test_split": "test",
    "output_type": "generate_until",
    "doc_to_text": lambda row: row["message"],
    "doc_to_target": lambda row: row["target"],
    "generation_kwargs": {"until": []},
    "filter_list": [{"name": "last", "filter": [last_answer, {"function": "take_first"}]}],
    "metric_list": [
        {"metric": "exact_match", "aggregation": "mean", "higher_is_better": True, "regexes_to_ignore": [","]}
    ],
}
report = simple_evaluate(
    model="local-chat-completions",
    model_args={
        "model": "recorded",
        "base_url": f"{url}/chat/completions",
        "num_concurrent": int(concurrency),
        "tokenizer_backend": None,
    },
    tasks=[task],
    task_manager=TaskManager(include_defaults=False),
    apply_chat_template=True,
    bootstrap_iters=0,
    log_samples=False,
)
print(round(report["results"]["recorded"]["exact_match,last"] * len(rows)))
