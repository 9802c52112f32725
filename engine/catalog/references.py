"""How a skill or a harness is named: NAME or OWNER/NAME, with @VERSION for any but the latest."""

import re
from typing import NamedTuple

from runstone.engine.errors import InvalidInput

_NAME = r"\w[\w.-]{0,99}"
_REFERENCE = re.compile(rf"(?:(?P<owner>[^/\s]+)/)?(?P<name>{_NAME})(?:@(?P<version>[0-9]{{1,9}}))?")


class Reference(NamedTuple):
    owner: str
    name: str
    version: int | None


def check_name(name: str, of_a: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise InvalidInput(f"A {of_a}'s name may hold up to 100 letters, digits, '.', '_' and '-'.")


def parse_reference(text: str, user: str) -> Reference | None:
    if not (named := _REFERENCE.fullmatch(text)):
        return None
    return Reference(
        named["owner"] or user, named["name"], int(named["version"]) if named["version"] else None
    )
