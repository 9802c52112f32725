import pytest

from runstone.engine.accounts import keys, users
from runstone.engine.accounts.caller import SCOPES, Caller
from runstone.engine.errors import Forbidden, InvalidInput, NotFound, Unauthenticated, WrongState


def test_a_missing_scope_is_named_and_admin_includes_the_rest():
    with pytest.raises(Forbidden, match="run:episodes"):
        Caller("runner", frozenset({"audit"})).require("run:episodes")
    assert all(Caller("operator", frozenset({"admin"})).has(scope) for scope in SCOPES)


async def test_a_key_makes_its_user_and_carries_its_own_scopes(pool):
    _, admin = await keys.create(pool, "runner", ["admin"])
    _, narrow = await keys.create(pool, "runner", ["audit", "audit"])
    assert (await keys.authenticate(pool, admin)).operator
    caller = await keys.authenticate(pool, narrow)
    assert caller == Caller("runner", frozenset({"audit"}), session=False, key_id=caller.key_id)
    assert not (await users.get(pool, "runner")).operator


async def test_the_secret_is_not_stored(pool):
    _, secret = await keys.create(pool, "runner", ["audit"])
    stored = await pool.fetchval("SELECT api_keys::text FROM api_keys")
    assert secret[4:] not in stored
    assert secret.encode().hex() not in stored


async def test_a_revoked_or_unknown_key_is_refused_at_once(pool):
    key, secret = await keys.create(pool, "runner", ["audit"])
    await keys.authenticate(pool, secret)
    await keys.revoke(pool, key.id)
    for given, reason in [(secret, "revoked"), (secret + "0", "not known"), ("\0\ud83c", "not known")]:
        with pytest.raises(Unauthenticated, match=reason):
            await keys.authenticate(pool, given)


async def test_a_user_cannot_revoke_anothers_key(pool):
    key, secret = await keys.create(pool, "runner", ["audit"])
    with pytest.raises(NotFound):
        await keys.revoke(pool, key.id, owner="other")
    assert (await keys.authenticate(pool, secret)).user == "runner"


async def test_a_disabled_users_keys_work_again_once_enabled(pool):
    _, secret = await keys.create(pool, "runner", ["audit"])
    await users.disable(pool, "runner")
    with pytest.raises(Unauthenticated, match="disabled"):
        await keys.authenticate(pool, secret)
    with pytest.raises(WrongState):
        await keys.create(pool, "runner", ["audit"])
    await users.enable(pool, "runner")
    assert (await keys.authenticate(pool, secret)).user == "runner"


async def test_last_use_is_written_at_most_once_a_minute(pool):
    async def use():
        await keys.authenticate(pool, secret)
        return (await keys.list_(pool))[0].last_used_at

    key, secret = await keys.create(pool, "runner", ["audit"])
    assert key.last_used_at is None
    first = await use()
    assert await use() == first
    await pool.execute("UPDATE api_keys SET last_used_at = last_used_at - interval '61 seconds'")
    assert await use() > first


async def test_keys_are_listed_oldest_first_by_user_and_page(pool):
    made = [(await keys.create(pool, user, ["audit"]))[0] for user in ("runner", "other", "runner")]
    assert await keys.list_(pool, "runner") == [made[0], made[2]]
    assert await keys.list_(pool, after=made[0].id, limit=1) == [made[1]]


async def test_bad_input_names_its_cause_and_makes_no_user(pool):
    for user, scopes, label, cause in [
        ("runner", ["read:everything"], "", "'read:everything' is not a scope"),
        ("runner", [], "", "at least one scope"),
        ("runner", ["audit"], "a\0b", "label"),
        *((name, ["audit"], "", "not a user name") for name in ("", "a b", "a\n", "a\0", "-a", "a" * 65)),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            await keys.create(pool, user, scopes, label)
    assert await users.list_(pool) == []
