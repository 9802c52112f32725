"""A challenge as a request sends it."""

import msgspec
from msgspec.structs import asdict

from runstone.engine.authoring.limits import MAX_CASES
from runstone.engine.domain.challenge import Case, Challenge, Definition
from runstone.engine.errors import TooLarge
from runstone.engine.json_text import decode_json


class _Skipped(msgspec.Struct, gc=False):
    pass


class _Counted(msgspec.Struct):
    cases: tuple[_Skipped, ...] = ()


class _Outline(Definition, frozen=True, kw_only=True, forbid_unknown_fields=True):
    cases: list[msgspec.Raw]


def decode_challenge(data: bytes, shape: type[Challenge]) -> Challenge:
    """A case at a time: one call for them all would keep every other thread waiting until it ended."""
    if len(decode_json(data, _Counted).cases) > MAX_CASES:
        raise TooLarge(f"challenge: there are over {MAX_CASES:,} cases")
    fields = asdict(decode_json(data, _Outline))
    cases = fields.pop("cases")
    for index, text in enumerate(cases):
        try:
            cases[index] = decode_json(bytes(text), Case)
        except msgspec.ValidationError as error:
            fault, _, path = str(error).partition(" - at `$")
            raise msgspec.ValidationError(f"{fault} - at `$.cases[{index}]{path or '`'}") from None
    return shape(**fields, cases=tuple(cases))
