from hashlib import sha256
from pathlib import Path

import pytest

from runstone.engine.domain.events import chain, wire

# Stored logs hold these bytes. Add a line for each new wire type, and never change one.
LINES = Path(__file__).with_name("golden_events.txt").read_bytes().splitlines()
GOLDEN = {name.decode(): body for name, _, body in (line.partition(b" ") for line in LINES)}


def test_every_wire_type_has_golden_bytes():
    assert GOLDEN.keys() == set(wire.WIRE_TYPES.values())


@pytest.mark.parametrize("wire_type", GOLDEN)
def test_stored_bytes_are_read_and_written_unchanged(wire_type):
    event = wire.decode(wire_type, GOLDEN[wire_type])
    assert (wire.WIRE_TYPES[type(event)], wire.encode(event)) == (wire_type, GOLDEN[wire_type])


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
