import re
from pathlib import Path

import pytest

from runstone.engine.judging.maths import equivalent


def table():
    for line in Path(__file__).with_name("maths_answers.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            expected, *rest = re.split(" (==|!=) ", line)
            yield (
                expected,
                [(answer, mark == "==") for mark, answer in zip(rest[::2], rest[1::2], strict=True)],
            )


@pytest.mark.parametrize(("expected", "answers"), list(table()), ids=[expected for expected, _ in table()])
def test_an_answer_passes_only_if_it_is_mathematically_the_expected_one(expected, answers):
    assert [(answer, passes) for answer, passes in answers if equivalent(expected, answer) != passes] == []
