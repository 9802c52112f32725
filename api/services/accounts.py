"""Managing keys and users. No caller can hand out, or take away, more than it holds."""

from runstone.api.paging import cut, page_size
from runstone.api.platform import Platform
from runstone.api.views.accounts import Identity, Invitation, NewInvitation, NewKey
from runstone.api.views.common import Page
from runstone.engine.accounts import invitations, keys, sessions, users
from runstone.engine.accounts.caller import SCOPES, Caller
from runstone.engine.accounts.records import Key, User


def identity(caller: Caller, session: str | None) -> Identity:
    csrf_token = sessions.csrf_token(session) if caller.session and session else None
    return Identity(caller.user, list(filter(caller.has, SCOPES)), caller.operator, csrf_token)


async def create_key(
    platform: Platform, caller: Caller, asked: NewKey, key_id: str | None = None
) -> tuple[Key, str]:
    user = caller.user if asked.user is None else asked.user
    if user != caller.user:
        caller.require("admin")
    for scope in keys.checked_scopes(asked.scopes):
        caller.require(scope)
    return await keys.create(platform.pool, user, asked.scopes, asked.label, key_id, by=caller)


async def list_keys(
    platform: Platform, user: str | None, *, limit: int, cursor: str | None = None
) -> Page[Key]:
    """With no user, everyone's."""
    found = await keys.list_(platform.pool, user, after=cursor, limit=page_size(limit) + 1)
    return Page(*cut(found, limit, lambda key: key.id))


async def revoke_key(platform: Platform, caller: Caller, key_id: str) -> Key:
    key = await keys.get(platform.pool, key_id, owner=None if caller.operator else caller.user)
    if not caller.session:
        for scope in key.scopes:
            caller.require(scope)
    return await keys.revoke(platform.pool, key_id)


async def list_users(platform: Platform, *, limit: int, cursor: str | None = None) -> Page[User]:
    found = await users.list_(platform.pool, after=cursor, limit=page_size(limit) + 1)
    return Page(*cut(found, limit, lambda user: user.name))


async def invite(platform: Platform, asked: NewInvitation, site_url: str) -> Invitation:
    token = await invitations.invite(platform.pool, asked.user, asked.operator)
    path = f"/welcome?token={token}"
    return Invitation(asked.user, token, path, site_url + path)
