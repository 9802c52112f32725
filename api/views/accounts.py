"""Keys, sessions and invitations."""

from typing import Annotated

from msgspec import Meta, Struct

from runstone.api.views.common import Request
from runstone.engine.accounts.caller import Scope
from runstone.engine.accounts.records import Key


class Identity(Struct, frozen=True):
    """`csrf_token` is null for a key. A session sends it as x-csrf-token with every change."""

    user: str
    scopes: list[Scope]
    operator: bool
    csrf_token: str | None


class NewKey(Request, frozen=True):
    """Only an operator may name another `user`, who is made if there is none."""

    scopes: Annotated[list[str], Meta(min_length=1, max_length=100)]
    label: str = ""
    user: str | None = None


class CreatedKey(Key, frozen=True, kw_only=True):
    """`secret` is never stored, so it is null when an Idempotency-Key repeats the reply."""

    secret: str | None


class Credentials(Request, frozen=True):
    user: str
    password: str


class NewInvitation(Request, frozen=True):
    user: str
    operator: bool = False


class Invitation(Struct, frozen=True):
    """`path` is the page of this server at which the user sets a password, and `link` its address."""

    user: str
    token: str
    path: str
    link: str


class Acceptance(Request, frozen=True):
    token: str
    password: str


class PasswordChange(Request, frozen=True):
    current_password: str
    new_password: str
