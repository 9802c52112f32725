import json
from hashlib import sha256
from pathlib import Path
from typing import get_args

import pytest

from runstone.engine.domain import events, privacy
from runstone.engine.domain.environment import Environment
from runstone.engine.domain.events import chain, registry, trial, wire
from runstone.sandbox.python.profile import Runtime

# Stored logs hold these bytes. Add a line for each new wire type, and never change one.
LINES = Path(__file__).with_name("golden_events.txt").read_bytes().splitlines()
GOLDEN = {name.decode(): body for name, _, body in (line.partition(b" ") for line in LINES)}


def test_every_wire_type_has_golden_bytes():
    assert GOLDEN.keys() == set(wire.WIRE_TYPES.values())


def holds(whole, part):
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], value) for name, value in part.items())
    return whole == part


@pytest.mark.parametrize("wire_type", GOLDEN)
def test_all_that_was_stored_is_read_and_would_be_written_again(wire_type):
    event = wire.decode(wire_type, GOLDEN[wire_type])
    assert wire.WIRE_TYPES[type(event)] == wire_type
    assert holds(json.loads(wire.encode(event)), json.loads(GOLDEN[wire_type]))


def every_event(shape=events.Event):
    return [each for child in shape.__subclasses__() for each in (child, *every_event(child))]


def test_every_event_has_a_registry_row_and_so_a_privacy_class():
    shapes = {shape for shape in every_event() if shape.__module__.startswith("runstone.")}
    assert shapes == set(registry.BY_SHAPE)
    for row in registry.EVENT_TYPES:
        assert ("as_flagged" in (row.facts, row.content)) == ("private" in row.shape.__struct_fields__)


def test_the_folds_are_type_checked_against_every_event_of_their_streams():
    assert set(registry.with_released(*get_args(events.EpisodeEvent))) == set(registry.shapes_in("episode"))
    assert set(get_args(trial.TrialEvent)) == set(registry.shapes_in("trial"))


def test_a_new_event_is_private_until_its_row_says_otherwise(monkeypatch):
    class Turned(events.Event, frozen=True):
        pass

    monkeypatch.setitem(registry.BY_SHAPE, Turned, registry.EventType("turned/1", Turned, "episode"))
    assert privacy.has_private_facts(Turned())
    assert privacy.has_private_content(Turned())
    assert privacy.Access(summary=None, sees_everything=False).facts_of(Turned()) is None


def test_a_field_added_to_the_runtime_moves_no_released_digest():
    class Later(Runtime, frozen=True):
        packages: tuple[str, ...] = ()

    def digest(shape, **added):
        return Environment(shape("docker", "sha256:0", "3.11.2", 512, 64, 64, **added), "1", "1").digest

    assert (
        digest(Runtime)
        == digest(Later)
        == "sha256:27af1bf7132eec6cfc47971a606fa959b9d78a205e2a02893e2addcb3778338b"
    )
    assert digest(Later, packages=("numpy",)) != digest(Runtime)


@pytest.mark.parametrize(
    ("wire_type", "body"), [("resumed/2", b"{}"), ("resumed/1", b"{}"), ("resumed/1", b'{"by":"a","b":1}')]
)
def test_an_event_from_another_release_is_unreadable_rather_than_misread(wire_type, body):
    with pytest.raises(wire.UnreadableEvent, match=wire_type):
        wire.decode(wire_type, body)


def test_the_hashes_cover_these_bytes_in_this_order():
    previous, body, content = b"p" * 32, b"b" * 32, b"c" * 32
    assert chain.commitment(b"salt", b"data") == sha256(b"saltdata").digest()
    for given, covered in [(content, content), (None, bytes(32))]:
        expected = sha256(previous + body + covered + b"ep_1 2 resumed/1").digest()
        assert chain.event_hash(previous, "ep_1", 2, "resumed/1", body, given) == expected
    time = chain.time_commitment(b"salt", 258)
    assert time == sha256(b"salt" + bytes.fromhex("0000000000000102")).digest()
