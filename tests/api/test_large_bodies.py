import asyncio
import json
import tracemalloc
from urllib.parse import urlsplit

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runstone.api import request
from runstone.engine import json_text
from runstone.engine.catalog import publishing
from runstone.engine.domain.challenge import Case, Challenge
from runstone.engine.json_text import decode_json, has_more_values_than
from runstone.engine.judging.judges import ExactJudge
from tests.support.deployment import eventually, quiz


def large(slug="large", last="x"):
    cases = [Case(str(n), str(n) * 1_000_000, expected="x") for n in range(9)]
    return Challenge(slug=slug, title="L", judge=ExactJudge(), cases=(*cases, Case("z", "z", expected=last)))


@pytest.mark.parametrize("filler", [b"[],", rb'"\ud83c",', b'"\xff",'])
def test_mending_takes_a_small_multiple_of_the_text(filler):
    class Named(msgspec.Struct):
        name: str

    data = b'{"name": "a\xff", "other": [' + filler * (1_000_000 // len(filler)) + b"0]}"
    tracemalloc.start()
    decoded = decode_json(data, Named)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (decoded.name, peak < 4 * len(data)) == ("a\ufffd", True)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text('\\",[{é'), min_size=1), st.integers(1, 5))
def test_values_are_counted_outside_texts_wherever_a_slice_ends(texts, slice_bytes):
    data = json.dumps(texts, ensure_ascii=False).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "_SLICE_BYTES", slice_bytes)
        assert [has_more_values_than(len(texts) - less, data) for less in (0, 1)] == [False, True]
        assert decode_json(data.replace(b'"', b'"\xff', 1))[0] == "\ufffd" + texts[0]


async def test_a_body_of_nothing_but_values_is_refused_before_it_is_decoded(deploy):
    api = (await deploy(worker=False)).operator
    reply = await api.call("POST", "/api/challenges", b'{"cases": [' + b"{}," * 200_000 + b"{}]}")
    assert (reply.code, "JSON values" in reply.text) == ("TOO_LARGE", True)
    reply = await api.call("POST", "/api/challenges", {**msgspec.to_builtins(quiz()), "cases": [{"id": 1}]})
    assert "at `$.cases[0].id`" in reply.text


async def test_a_users_large_bodies_take_turns_and_hold_up_no_other_user(deploy):
    deployment = await deploy(worker=False)
    one, other = await deployment.user("one"), await deployment.user("other")
    async with deployment.platform.large_bodies.of("one"):
        waiting = asyncio.create_task(one.publish(large()))
        await other.publish(large("others"))
        await one.publish(quiz())
        assert not waiting.done()
    assert (await waiting)["cases"] == 10


async def test_an_upload_that_goes_silent_gives_up_its_users_turn(deploy, monkeypatch):
    monkeypatch.setattr(request, "SILENT_BODY_SECONDS", 0.5)
    deployment = await deploy(worker=False)
    api, address = await deployment.user("one"), urlsplit(deployment.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    head = f"POST /api/challenges HTTP/1.1\r\nhost: h\r\nx-api-key: {api.key}\r\ncontent-length: 9000000"
    writer.write(f"{head}\r\n\r\n".encode() + bytes(2_000_000))
    await eventually(lambda: deployment.platform.large_bodies.of("one").locked())

    async with asyncio.timeout(20):
        assert (await api.publish(large()))["cases"] == 10
        assert b"408" in await reader.readline()
    writer.close()


async def test_a_large_challenge_is_stored_in_pieces_and_an_interrupted_one_publishes_nothing(
    deploy, monkeypatch
):
    deployment = await deploy(worker=False)
    one, other = await deployment.user("one"), await deployment.user("other")
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "group_into_tasks", None)
        assert (await one.call("POST", "/api/challenges", large())).status == 500
    assert (await one.call("GET", "/api/challenges/large")).status == 404
    assert (await other.call("POST", "/api/challenges", large())).status == 403

    versions = [(await one.publish(large(last=last)))["version"] for last in "xxy"]
    assert versions == [1, 1, 2]
    stored = await one.items("/api/challenges/large/cases")
    assert msgspec.convert(stored, tuple[Case, ...]) == large(last="y").cases
