import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runstone.engine.json_text import decode_json


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (rb'"\ud83c"', "\ufffd"),
        (rb'"a\uDF89b"', "a\ufffdb"),
        (rb'"\ud83c\ud83c\udf89"', "\ufffd🎉"),
        (rb'["\\ud83c", "\\\ud83c"]', ["\\ud83c", "\\\ufffd"]),
        (b'{"\xff": "caf\xe9"}', {"\ufffd": "caf\ufffd"}),
        (rb'"\u0000"', "\0"),
    ],
)
def test_damaged_text_becomes_the_replacement_character(data, value):
    assert decode_json(data) == value


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from('\\ud83c\ud83c\udf89"🎉')))
def test_any_escaped_string_reads_as_utf16_would_have_it(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert decode_json(json.dumps(text).encode(), str) == expected


@pytest.mark.parametrize(
    "data", [b"", b"{", b"<html>", b"\xff", b"[" * 100_000, rb'["\ud83c",' + b"[" * 100_000], ids=range(6)
)
def test_malformed_or_too_deep_json_is_a_decode_error(data):
    with pytest.raises(msgspec.DecodeError):
        decode_json(data)


def test_the_type_is_still_checked_after_mending():
    with pytest.raises(msgspec.ValidationError):
        decode_json(rb'["\ud83c", 1]', list[str])
