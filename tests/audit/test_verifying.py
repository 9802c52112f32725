import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from runstone.engine.audit import exporting
from runstone.engine.proof.notes import Signer
from runstone.engine.proof.statements import NotProved
from tests.audit.exports import checkpoint_of, doctored, events_of, export, key_of, lines_of, seal, verify
from tests.support.deployment import open_deployment, quiz


@pytest.fixture(scope="module")
async def sample(databases, tmp_path_factory):
    """An export with every kind of line: a hand-over, sealed events, and withheld and erased content."""
    async with databases.fresh() as url, open_deployment(tmp_path_factory.mktemp("home"), url) as deployment:
        operator, other = deployment.operator, await deployment.user("other")
        await operator.publish(quiz())
        first = await other.run("quiz")
        key, kept = await key_of(other), await checkpoint_of(other)
        answer = next(each for each in await other.events(first) if each["type"] == "model_responded")
        await operator.post("/api/audit/erasures", {"position": answer["position"], "reason": "A mistake."})
        await operator.post("/api/audit/key/rotate")
        await other.run("quiz")
        data, of_episode = await export(other), await export(other, episode=first["id"])
        yield SimpleNamespace(
            deployment=deployment,
            data=data,
            of_episode=of_episode,
            episode=first["id"],
            key=key,
            kept=kept,
            other=other,
        )


def refusal(sample, data):
    with pytest.raises(NotProved) as refused:
        verify(data, sample.key)
    return refused.value.message


def test_an_export_verifies_under_the_key_and_checkpoint_kept_before_a_rotation(sample):
    verified = verify(sample.data, sample.key, sample.kept)
    assert verified.key != str(sample.key)
    assert (verified.events, verified.extends) == (len(events_of(sample.data)), [sample.kept.size])
    withheld = verified.withheld
    assert (withheld.sealed_events, withheld.private_contents, withheld.erased_contents) == (6, 1, 1)


def test_another_key_does_not_verify_it(sample):
    stranger = Signer(sample.key.name, Ed25519PrivateKey.generate()).public
    with pytest.raises(NotProved, match="no hand-over leads"):
        verify(sample.data, stranger)


@settings(max_examples=600)
@given(st.data())
def test_any_change_drop_reorder_or_cut_fails(sample, data):
    whole = data.draw(st.sampled_from([sample.data, sample.of_episode]))
    parts = lines_of(whole) if data.draw(st.booleans()) else whole
    place = st.integers(0, len(parts) - 1)
    first, second = sorted([data.draw(place), data.draw(place)])
    end = data.draw(st.sampled_from([first + 1, second + 1]))
    new = data.draw(
        st.binary(min_size=1, max_size=3) | st.sampled_from([b" ", b"\n", b"\r", b"0", b"=", b"{}\n"])
    )
    new = new if parts is whole else [new]
    before, chosen, after = parts[:first], parts[first:end], parts[end:]
    mutations = {
        "change": before + new + after,
        "insert": before + new + chosen + after,
        "append": parts + new,
        "drop": before + after,
        "repeat": before + chosen + chosen + after,
        "swap": before + after[:1] + chosen + after[1:],
        "move": before + after + chosen,
        "cut": before,
    }
    mutated = mutations[data.draw(st.sampled_from(sorted(mutations)))]
    mutated = mutated if parts is whole else b"".join(mutated)
    assume(mutated != whole)
    refusal(sample, mutated)


def test_no_byte_of_the_unsigned_last_line_can_be_changed_dropped_or_added(sample):
    data = sample.data
    for at in range(len(data) - len(lines_of(data)[-1]), len(data)):
        for instead in (bytes([data[at] ^ 1]), b"", b" " + data[at : at + 1]):
            refusal(sample, data[:at] + instead + data[at + 1 :])


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"points":1000000', b'"points":1000001'), (b'"time_us":1', b'"time_us":2'), (b"Say 1", b"Say 2")],
)
def test_the_first_bad_event_is_named(sample, old, new):
    line = next(line for line in lines_of(sample.data) if old in line and line.startswith(b'{"position"'))
    position = json.loads(line)["position"]
    assert refusal(sample, sample.data.replace(old, new)).startswith(f"Event {position} is bad")


@pytest.mark.parametrize("wire_type", ["created/1", "completed/2", "challenge_published/1", "blob_erased/1"])
async def test_not_even_the_signer_can_seal_an_event_that_is_no_result(sample, wire_type):
    data = await doctored(sample.deployment, sample.data, lambda line: line.type == wire_type and seal(line))
    assert "it is sealed" in refusal(sample, data)


async def test_content_cannot_be_called_erased_without_an_erasure_on_record(sample):
    def call_erased(line):
        line.omitted = line.omitted and "erased"

    data = await doctored(sample.deployment, sample.data, call_erased)
    assert "no erasure on record" in refusal(sample, data)


async def test_an_export_is_the_same_whatever_its_pages(sample, monkeypatch):
    monkeypatch.setattr(exporting, "PAGE_EVENTS", 7)
    monkeypatch.setattr(exporting, "SURVEY_EVENTS", 3)
    monkeypatch.setattr(exporting, "PAGE_CONTENT_BYTES", 1)
    assert await export(sample.other) == sample.data
    assert await export(sample.other, episode=sample.episode) == sample.of_episode


def test_a_file_that_an_editor_saved_again_fails_with_the_reason(sample):
    for saved in (sample.data.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + sample.data):
        assert "line ends or encoding" in refusal(sample, saved)


def test_a_newer_format_is_refused_by_name(sample):
    assert "not runstone-export version 3" in refusal(
        sample, sample.data.replace(b'"version":2', b'"version":3', 1)
    )


def test_the_offline_commands_load_no_database_server_or_client():
    modules = "runstone.cli.commands.audit_offline, runstone.engine.audit.replaying"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    unwanted = (
        "asyncpg",
        "litestar",
        "aiohttp",
        "urllib3",
        "runstone.api",
        "runstone.projections",
        "runstone.engine.log",
    )
    assert [name for name in loaded if name.startswith(unwanted)] == []
