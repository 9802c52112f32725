import subprocess
import sys
from typing import ClassVar

import pytest

from runstone.engine.domain.challenge import Blueprint, Case, Definition
from runstone.engine.domain.generation import Message
from runstone.engine.judging import v1
from runstone.engine.judging.candidate import ReadAnswer
from runstone.engine.judging.judges import (
    JUDGES,
    CheckerJudge,
    CheckJudge,
    ChoiceJudge,
    ExactJudge,
    NumericJudge,
    RubricJudge,
)
from runstone.engine.judging.judges.comparing import ComparingJudge
from runstone.engine.judging.judges.rubric import Dimension
from runstone.engine.judging.step import Evaluator
from runstone.engine.judging.versions import VERIFIERS, evaluator_version, has_judge
from tests.judging.judged import definition, of_reply

RELEASED = [
    *(JUDGES[name]() for name in sorted(v1.JUDGE_TYPES - {"checker", "rubric"})),
    CheckJudge(completes_prompt=True),
    CheckerJudge("pass"),
    RubricJudge("lab:judge", (Dimension("right"),)),
]


def test_evaluator_1_keeps_its_verdicts_even_where_they_were_wrong():
    reply = r"\boxed{5\sqrt{2}}"
    assert [of_reply(NumericJudge(), "2", reply, version=version).passed for version in "12"] == [True, False]


@pytest.mark.parametrize("judge", RELEASED, ids=lambda judge: judge.type_name())
@pytest.mark.parametrize("sandbox_type", ["none", "python"])
def test_what_the_first_release_could_ask_is_asked_in_the_same_words(judge, sandbox_type):
    for instructions in ("", "Be brief."):
        quiz = Definition(
            slug="quiz",
            title="Quiz",
            instructions=instructions,
            blueprint=Blueprint(sandbox_type),
            judge=judge,
        )
        for case in (Case("1", "Why?"), Case("1", input="3\n"), Case("1", "Why?\n", "3", "4")):
            assert Evaluator(quiz, "2").messages([case]) == Evaluator(quiz, "1").messages([case])


def test_evaluator_1_declines_what_came_after_it():
    plain, chosen = [Case("1", "Why?")], [Case("1", "Why?", choices=("a", "b"))]
    assert Evaluator(definition(ExactJudge()), "1").can_judge(plain)
    assert not Evaluator(definition(ExactJudge()), "1").can_judge(chosen)
    assert not Evaluator(definition(ExactJudge(normalize=True)), "1").can_judge(plain)
    assert [has_judge(version, "choice") for version in "012"] == [False, False, True]


def test_mending_one_judge_moves_no_other(monkeypatch):
    monkeypatch.setitem(VERIFIERS, "9", "2")
    monkeypatch.setattr(NumericJudge, "version", 9)
    assert (evaluator_version("numeric"), evaluator_version("exact")) == ("9", str(ExactJudge.version))


def test_a_comparing_judge_needs_only_a_reading_and_a_difference():
    class LengthJudge(ComparingJudge, frozen=True, tag="length"):
        version: ClassVar[int] = 2

        def read(self, reply, question):
            assert question.expected is None
            return ReadAnswer(str(len(reply)), "length")

        def difference(self, answer, expected):
            return None if answer == expected else "Another length."

    verdict = of_reply(LengthJudge(), "2", "four", version="2", also_accepted=("4",))
    assert (verdict.passed, verdict.extracted, verdict.rule) == (True, "4", "length")


def test_choices_are_lettered_and_a_chat_keeps_its_roles():
    quiz = Definition(slug="quiz", title="Quiz", instructions="Be brief.", judge=ChoiceJudge())
    chat = [("system", "Teach."), ("user", "Hi."), ("assistant", "Hello."), ("user", "Which?")]
    case = Case("1", choices=("Lyon", "Paris"), messages=tuple(Message(*turn) for turn in chat))
    asked = [(message.role, message.content) for message in Evaluator(quiz).messages([case])]
    assert asked[:3] == [("system", "Teach."), ("user", "Be brief.\n\nHi."), ("assistant", "Hello.")]
    assert asked[3][1].startswith("Which?\n\nA. Lyon\nB. Paris\n\nEnd your reply")


def test_the_judges_options_load_no_reader_or_library():
    code = "import sys, runstone.engine.judging.judges; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "runstone.engine.judging.judges.numeric" in loaded
    assert not {"asyncio", "regex", "jsonschema", "runstone.engine.judging.reading"} & set(loaded)
