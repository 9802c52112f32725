"""What may be shown of a user and of a key. Clients import this, so it stays light."""

from datetime import datetime

from msgspec import Struct

from runstone.engine.accounts.caller import Scope


class User(Struct, frozen=True):
    """`operator` is what signing in grants. A key has its own scopes, whoever holds it."""

    name: str
    operator: bool
    disabled: bool
    has_password: bool
    created_at: datetime


class Key(Struct, frozen=True):
    """`last_used_at` is right to within a minute."""

    id: str
    user: str
    label: str
    scopes: list[Scope]
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None
