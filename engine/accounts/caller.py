"""Who is asking, and what they may do."""

from dataclasses import dataclass
from typing import Literal, get_args

from runstone.engine.errors import Forbidden

Scope = Literal[
    "read:challenges",
    "write:challenges",
    "read:episodes",
    "run:episodes",
    "submit:solutions",
    "read:submissions",
    "audit",
    "admin",
]
SCOPES: tuple[Scope, ...] = get_args(Scope)


@dataclass(frozen=True, slots=True)
class Caller:
    """`session` is true for someone signed in with a password, and false for a key."""

    user: str
    scopes: frozenset[Scope]
    session: bool = False

    @property
    def operator(self) -> bool:
        return "admin" in self.scopes

    def has(self, scope: Scope) -> bool:
        return scope in self.scopes or self.operator

    def require(self, scope: Scope) -> None:
        if not self.has(scope):
            holder = "account" if self.session else "key"
            raise Forbidden(f"This needs the scope {scope}, which your {holder} does not have.")
