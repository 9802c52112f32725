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
    "build:images",
    "admin",
]
SCOPES: tuple[Scope, ...] = get_args(Scope)

# Signing in gives every scope but these, which an operator grants user by user.
Grant = Literal["build:images", "admin"]
GRANTS: tuple[Grant, ...] = get_args(Grant)
SIGN_IN_SCOPES = tuple(scope for scope in SCOPES if scope not in GRANTS)


@dataclass(frozen=True, slots=True)
class Caller:
    """`session` is true for someone signed in with a password, and `key_id` names the key of anyone else."""

    user: str
    scopes: frozenset[Scope]
    session: bool = False
    key_id: str | None = None

    @property
    def operator(self) -> bool:
        return "admin" in self.scopes

    def has(self, scope: Scope) -> bool:
        return scope in self.scopes or self.operator

    def require(self, scope: Scope) -> None:
        if not self.has(scope):
            holder = "account" if self.session else "key"
            raise Forbidden(f"This needs the scope {scope}, which your {holder} does not have.")
