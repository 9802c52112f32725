import itertools
import json

import pytest

from runstone.engine.authoring.importing import bfcl
from runstone.engine.authoring.problems import Problems
from runstone.engine.domain.case import Case
from runstone.engine.domain.challenge import Definition
from runstone.engine.domain.generation import Function, Reply, Tool, ToolCall, Usage
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.judges import ToolCallsJudge
from runstone.engine.judging.step import Evaluator
from tests.support.shared_data import shared_data

QUESTIONS = "bfcl/BFCL_v4_simple_python.json"
TOOLS = (Tool(Function("f")), Tool(Function("g")))


def calling(*calls):
    written = [(name, given if isinstance(given, str) else json.dumps(given)) for name, given in calls]
    return Reply("", tool_calls=tuple(ToolCall(str(n), *call) for n, call in enumerate(written)))


def expecting(*calls):
    return Case(
        "1", "Do it.", expected=json.dumps([{"name": n, "arguments": a} for n, a in calls]), tools=TOOLS
    )


async def verdict_on(reply, case, normalize=False):
    evaluator = Evaluator(Definition(slug="s", title="t", judge=ToolCallsJudge(normalize)))
    return (await evaluator.judge(case, evaluator.read(reply, [case]), None))[0]


@pytest.mark.parametrize(
    ("given", "accepted", "passes"),
    [
        (1.0, 1, True),
        (True, 1, False),
        ("1", 1, False),
        (None, 0, False),
        ([2, 1], [1, 2], False),
        ([1], [1, 2], False),
        ({"a": [2]}, {"a": [{"$one_of": [1, 2]}], "b": {"$one_of": [1], "$optional": True}}, True),
        ({"a": 1, "b": 1}, {"a": 1}, False),
        ({"$one_of": [1]}, {"$one_of": [1]}, False),
        ("paris", "Paris", False),
    ],
)
async def test_a_value_passes_only_if_it_is_an_accepted_one(given, accepted, passes):
    assert (
        await verdict_on(calling(("f", {"x": given})), expecting(("f", {"x": accepted})))
    ).passed is passes


@pytest.mark.parametrize(
    ("given", "accepted", "passes"),
    [
        ("new york NY", "New York, NY", True),
        ("3*x**2 - 1", "3x^2-1", True),
        ("2024/01/05", "2024-01-05", True),
        ("15", "1.5", False),
        ("5", "-5", False),
        ("_", "-", False),
    ],
)
async def test_normalized_texts_differ_in_more_than_case_and_separators(given, accepted, passes):
    verdict = await verdict_on(
        calling(("f", {"x": given})), expecting(("f", {"x": accepted})), normalize=True
    )
    assert verdict.passed is passes


async def test_several_calls_pass_in_any_order_but_each_counts_once():
    case = expecting(("f", {"x": {"$one_of": [1, 2]}}), ("f", {"x": 1}), ("g", {}))
    right = [("f", {"x": 1}), ("f", {"x": 2}), ("g", "")]
    assert all([(await verdict_on(calling(*order), case)).passed for order in itertools.permutations(right)])
    twice = await verdict_on(calling(right[1], right[1], right[2]), case)
    assert twice.reason == "In the call of 'f', 'x' is 2, and should be 1."
    assert (await verdict_on(calling(*right, right[2]), case)).reason == "Expected 3 tool calls, got 4."


async def test_malformed_arguments_are_wrong_and_a_call_written_as_text_is_no_answer():
    case = expecting(("f", {"x": 1}))
    malformed = await verdict_on(calling(("f", '{"x": 1')), case)
    assert (malformed.kind, malformed.extracted) == ("wrong_answer", 'f({"x": 1)')
    assert (await verdict_on(Reply(case.expected), case)).kind == "no_answer"


async def test_where_no_tool_fits_only_a_finished_reply_in_words_passes():
    replies = [Reply("I cannot."), Reply(""), Reply("Let me", Usage("length")), calling(("f", {}))]
    kinds = [(await verdict_on(reply, expecting())).kind for reply in replies]
    assert kinds == ["passed", "no_answer", "truncated", "wrong_answer"]


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        (expecting(("h", {})), "not among the tools"),
        (expecting(("f", {"x": {"$one_of": []}})), "needs a list"),
        (Case("1", expected="f(x=1)", tools=TOOLS), "expected must be calls"),
        (Case("1", expected="[]"), "needs tools"),
    ],
)
def test_a_case_that_no_reply_could_pass_is_refused(case, fault):
    assert fault in " ".join(ToolCallsJudge().case_faults(case))


def spelled_out(value):
    """Every value that one of BFCL's accepted values stands for."""
    if isinstance(value, dict):
        options = [[each for option in listed for each in spelled_out(option)] for listed in value.values()]
        return [
            {name: each for name, each in zip(value, chosen, strict=True) if each != ""}
            for chosen in itertools.product(*options)
        ]
    return (
        list(map(list, itertools.product(*map(spelled_out, value)))) if isinstance(value, list) else [value]
    )


async def test_every_call_that_bfcl_accepts_passes_and_altered_ones_fail():
    path, unreadable = shared_data(QUESTIONS), Problems()
    draft = bfcl.read_questions(path, unreadable)
    answers = map(json.loads, path.with_name(f"possible_answer.{path.name}").read_text().splitlines())
    assert (len(draft.cases), unreadable.count) == (400, 0)

    async def passes(case, name, arguments):
        return (await verdict_on(calling((name, arguments)), case, normalize=True)).passed

    for case, answer in zip(draft.cases, answers, strict=True):
        ((name, accepted),) = answer["ground_truth"][0].items()
        schema = case.tools[0].function.parameters
        whole = [given for given in spelled_out(accepted) if given.keys() >= set(schema["required"])]
        assert whole
        assert all([await passes(case, name, given) for given in whole]), case.id
        assert (await verdict_on(draft.judge.expected_replies(case)[0], case, normalize=True)).passed
        right = whole[0]
        altered = [right | {key: "something else"} for key in (*right, "unknown")]
        altered += [{key: right[key] for key in right if key != lost} for lost in schema["required"]]
        assert not any([await passes(case, name, given) for given in altered]), case.id
        assert not await passes(case, f"{name}x", right)
        assert not list(draft.judge.case_faults(case))
        assert not any(
            f'"type": "{python}"' in json.dumps(schema) for python in ("dict", "float", "tuple", "any")
        )


def test_bfcls_questions_need_their_answers_unless_no_call_is_right(tmp_path):
    row = json.loads(shared_data(QUESTIONS).read_text().partition("\n")[0])
    path = tmp_path / "questions.json"
    path.write_text(json.dumps(row))
    with pytest.raises(InvalidInput, match="possible_answer"):
        bfcl.read_questions(path, Problems())
    path.write_text(json.dumps(row | {"id": "irrelevance_0"}))
    assert [case.expected for case in bfcl.read_questions(path, Problems()).cases] == ["[]"]
