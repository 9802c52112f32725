"""Keys and users."""

from collections.abc import Iterable, Iterator

from runstone.api.views.accounts import (
    CreatedKey,
    Identity,
    Invitation,
    NewInvitation,
    NewKey,
    PasswordChange,
)
from runstone.api.views.common import Status
from runstone.cli.client.transport import Topic, segment
from runstone.engine.accounts.caller import Grant
from runstone.engine.accounts.records import Key, User


class Accounts(Topic):
    def identity(self) -> Identity:
        return self._http.get("/api/user", Identity)

    def create_key(self, scopes: Iterable[str], *, label: str = "", user: str | None = None) -> CreatedKey:
        return self._http.post("/api/user/keys", CreatedKey, NewKey(list(scopes), label, user))

    def own_keys(self) -> Iterator[Key]:
        return self._http.items("/api/user/keys", Key)

    def all_keys(self, *, user: str | None = None) -> Iterator[Key]:
        return self._http.items("/api/keys", Key, {"user": user})

    def revoke_key(self, key_id: str) -> Key:
        return self._http.decoded(self._http.send("DELETE", f"/api/user/keys/{segment(key_id)}"), Key)

    def users(self) -> Iterator[User]:
        return self._http.items("/api/users", User)

    def invite(self, user: str, *, operator: bool = False) -> Invitation:
        return self._http.post("/api/invitations", Invitation, NewInvitation(user, operator))

    def disable(self, user: str) -> User:
        return self._http.post(f"/api/users/{segment(user)}/disable", User)

    def enable(self, user: str) -> User:
        return self._http.post(f"/api/users/{segment(user)}/enable", User)

    def grant(self, user: str, scope: Grant) -> User:
        return self._http.decoded(self._http.send("PUT", f"/api/users/{segment(user)}/scopes/{scope}"), User)

    def withdraw(self, user: str, scope: Grant) -> User:
        path = f"/api/users/{segment(user)}/scopes/{scope}"
        return self._http.decoded(self._http.send("DELETE", path), User)

    def change_password(self, current: str, new: str) -> Status:
        return self._http.post("/api/user/password", Status, PasswordChange(current, new))
