import socket

import pytest

from runstone.engine.domain.challenge import Blueprint, Case
from runstone.engine.judging.candidate import InvalidJudgment
from runstone.engine.judging.judges import JsonJudge
from tests.judging.judged import fenced, of_reply

PRICE = {"type": "number", "multipleOf": 0.01}
ORDER = {
    "$defs": {"price": PRICE},
    "type": "object",
    "properties": {"count": {"type": "integer"}, "price": {"$ref": "#/$defs/price"}},
    "required": ["count"],
}


@pytest.mark.parametrize(
    "reply",
    [
        '{"b": "x}", "a": [1.0, true]}',
        'Here it is:\n<F>json\n{"a": [1, true], "b": "x}"}\n<F>\nAnything else?',
        '<F>\n{"a": [1, true],\n "b": "x}"}\n<F>',
        'As [1] says, use {name}: {"a": [1, true], "b": "x}"}. See [2].',
        '<F>json\n{"a": 0}\n<F>\nI left some out:\n<F>json\n{"a": [1, true], "b": "x}"}\n<F>',
        '<think>{"a": 0}</think><answer>{"a": [1, true], "b": "x}"}</answer>',
    ],
)
def test_the_json_of_a_reply_is_compared_by_value(reply):
    assert of_reply(JsonJudge(), '{"a": [1, true], "b": "x}"}', fenced(reply)).passed


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ('{"a": true}', "wrong_answer"),
        ('{"a": "1"}', "wrong_answer"),
        ('{"a": 1, "b": null}', "wrong_answer"),
        ('{"a": 1.00000000000000000001}', "wrong_answer"),
        ('{"a": 2, "a": 1}', "wrong_answer"),
        ('{"a": 1,}', "wrong_answer"),
        ("{'a': 1}", "wrong_answer"),
        ('{"a": NaN}', "wrong_answer"),
        ('{"a": 1e999999999999999999999}', "wrong_answer"),
        ('{"all": [{"a": 1}', "wrong_answer"),
        ("[" * 5_000, "wrong_answer"),
        ('{"a": 2} or {"a": 1}', "no_answer"),
        ("a is 1", "no_answer"),
    ],
    ids=lambda value: value[:30],
)
def test_json_that_differs_or_is_invalid_fails(reply, kind):
    assert of_reply(JsonJudge(), '{"a": 1}', reply).kind == kind


def test_a_schema_is_enough_and_its_numbers_are_exact():
    assert of_reply(JsonJudge(ORDER), None, '{"count": 2.0, "price": 19.99}').passed
    assert "$.price" in of_reply(JsonJudge(ORDER), None, '{"count": 2, "price": 19.999}').reason
    assert not of_reply(JsonJudge(ORDER), '{"count": 3}', '{"count": 2}').passed


@pytest.mark.parametrize(
    ("schema", "fault"),
    [({"type": "text"}, "not a valid JSON Schema"), ({"items": {"$ref": "#/$defs/none"}}, "not within it")],
)
def test_a_broken_schema_is_refused_at_publishing(schema, fault):
    assert fault in next(JsonJudge(schema).faults(Blueprint()))
    assert [*JsonJudge(ORDER).faults(Blueprint())] == []


def test_an_expected_value_that_is_not_json_is_refused_at_publishing():
    assert "is not JSON" in next(JsonJudge().case_faults(Case("1", expected="{'a': 1}")))


def test_a_remote_reference_is_refused_and_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        judge = JsonJudge({"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"})
        assert "ever fetched" in next(judge.faults(Blueprint()))
        with pytest.raises(InvalidJudgment):
            of_reply(judge, None, "{}")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_unique_items_are_told_apart_by_value_however_many_there_are():
    judge, many = JsonJudge(schema={"uniqueItems": True}), ",".join(f'{{"a": {n}}}' for n in range(30_000))
    replies = [
        f"[{many}]",
        '[1, true, "1", [1], 1.5]',
        '[{"a": 1, "b": 2}, {"b": 2, "a": 1.0}]',
        "[1.5, 1.50]",
    ]
    assert [of_reply(judge, None, reply).passed for reply in replies] == [True, True, False, False]
