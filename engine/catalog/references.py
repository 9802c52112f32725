"""How a skill or a harness is named: NAME or OWNER/NAME, with @VERSION for any but the latest."""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from runstone.engine.errors import InvalidInput

T = TypeVar("T")

_NAME = r"\w[\w.-]{0,99}"
_REFERENCE = re.compile(rf"(?:(?P<owner>[^/\s]+)/)?(?P<name>{_NAME})(?:@(?P<version>[0-9]{{1,9}}))?")


class Reference(NamedTuple):
    owner: str
    name: str
    version: int | None

    def among(self, versions: Sequence[T]) -> T | None:
        """`versions` are all that have this name, oldest first."""
        number = len(versions) if self.version is None else self.version
        return versions[number - 1] if 1 <= number <= len(versions) else None


def check_name(name: str, of_a: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise InvalidInput(f"A {of_a}'s name may hold up to 100 letters, digits, '.', '_' and '-'.")


def parse_reference(text: str, user: str) -> Reference | None:
    if not (named := _REFERENCE.fullmatch(text)):
        return None
    return Reference(
        named["owner"] or user, named["name"], int(named["version"]) if named["version"] else None
    )
