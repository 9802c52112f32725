# mypy: ignore-errors
"""The filters of lm-evaluation-harness's own multiple-choice tasks, on labelled replies.

Each reply is cut at the task's stop strings first, as the harness would have had the model stop there.
"""

import json
import string
import sys
from pathlib import Path

import lm_eval
import yaml
from lm_eval.filters import get_filter

TASKS = {
    "MMLU-Pro": "mmlu_pro/_default_template_yaml",
    "MMLU": "mmlu/flan_cot_zeroshot/_mmlu_flan_cot_zeroshot_template_yaml",
}


class Loader(yaml.SafeLoader):
    """Tasks name Python functions, which no filter needs."""


def cut(reply: str, stops: list[str]) -> str:
    for stop in stops:
        reply = reply.partition(stop)[0]
    return reply


Loader.add_constructor("!function", lambda *_: None)
rows = json.loads(Path(sys.argv[1]).read_text())
by_method = {}
for name, path in TASKS.items():
    task = yaml.load((Path(lm_eval.__file__).parent / "tasks" / path).read_text(), Loader)
    for pipeline in task["filter_list"]:
        answers = [[cut(row["reply"], task["generation_kwargs"]["until"])] for row in rows]
        for options in pipeline["filter"]:
            answers = get_filter(options.pop("function"))(**options).apply(answers, rows)
        by_method[f"lm-evaluation-harness, {name} {pipeline['name']}"] = {
            row["id"]: answer.strip(string.punctuation + " ").upper() == row["expected"]
            for row, answer in zip(rows, answers, strict=True)
        }
print(json.dumps(by_method))
