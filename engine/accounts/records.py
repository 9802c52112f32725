"""What may be shown of a user and of a key. Clients import this, so it stays light."""

from datetime import datetime

from msgspec import Struct

from runstone.engine.accounts.caller import Scope


class User(Struct, frozen=True):
    """`operator` and `builds_images` add to what signing in gives. A key has its own scopes."""

    name: str
    operator: bool
    disabled: bool
    has_password: bool
    created_at: datetime
    builds_images: bool


class Key(Struct, frozen=True):
    """`last_used_at` is right to within a minute. `created_with` is the key that made it, if a key did."""

    id: str
    user: str
    label: str
    scopes: list[Scope]
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None
    created_by: str | None = None
    created_with: str | None = None
