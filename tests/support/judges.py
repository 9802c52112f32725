"""A rubric, and replies that a judge model could give to it."""

import json
import re

RUBRIC = {
    "type": "rubric",
    "model": "lab:judge",
    "threshold": 60,
    "dimensions": [
        {"name": "right", "weight": 3, "levels": ["no", "yes"]},
        {"name": "clear", "weight": 1, "levels": ["poor", "fair", "good"]},
    ],
}


def marks(model, right="yes", clear="fair", reason="As it reads."):
    """A valid verdict on the judge call that `model` was sent last."""
    system = model.asked[-1][1][0]["content"]
    review_id = re.search(r'"review_id": "(\w+)"', system)[1]
    given = {"right": {"reason": reason, "level": right}, "clear": {"reason": reason, "level": clear}}
    return json.dumps({"review_id": review_id, "marks": given})
