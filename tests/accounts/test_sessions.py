import asyncio

import pytest
from argon2 import PasswordHasher, profiles

from runstone.engine.accounts import attempts, invitations, passwords, sessions, users
from runstone.engine.accounts.caller import SCOPES
from runstone.engine.errors import InvalidInput, LimitReached, Unauthenticated

PASSWORD = "a long caf\u00e9 password"
HERE, ELSEWHERE = "192.0.2.1", "192.0.2.2"


@pytest.fixture(autouse=True)
def _cheap_hashes(monkeypatch):
    monkeypatch.setattr(passwords, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))


async def signed_in(pool, user, operator=False):
    await invitations.accept(pool, await invitations.invite(pool, user, operator), PASSWORD)
    return await sessions.sign_in(pool, user, PASSWORD, HERE)


async def guesses(pool, user, address, count):
    tries = (sessions.sign_in(pool, user, "wrong", address) for _ in range(count))
    return await asyncio.gather(*tries, return_exceptions=True)


async def test_only_an_operators_session_has_admin(pool):
    runner = await sessions.authenticate(pool, await signed_in(pool, "runner"))
    operator = await sessions.authenticate(pool, await signed_in(pool, "owner", operator=True))
    assert (runner.user, runner.session, runner.scopes) == (
        "runner",
        True,
        set(SCOPES) - {"admin", "build:images"},
    )
    assert operator.operator


async def test_a_password_matches_however_its_accents_were_typed(pool):
    await signed_in(pool, "runner")
    assert await sessions.sign_in(pool, "runner", PASSWORD.replace("\u00e9", "e\u0301"), HERE)


async def test_every_failed_sign_in_looks_alike(pool):
    await signed_in(pool, "runner")
    await signed_in(pool, "other")
    await users.disable(pool, "other")
    await users.ensure(pool, "owner")
    for user, password in [("runner", "wrong"), ("other", PASSWORD), ("owner", ""), ("a\0\ud83c", "\ud83c")]:
        with pytest.raises(Unauthenticated, match="name or the password is wrong"):
            await sessions.sign_in(pool, user, password, HERE)


@pytest.mark.parametrize("ending", ["sign out", "expiry", "disabled", "new password"])
async def test_a_session_ends(pool, ending):
    secret = await signed_in(pool, "runner")
    if ending == "sign out":
        await sessions.sign_out(pool, secret)
    elif ending == "expiry":
        await pool.execute("UPDATE sessions SET expires_at = now()")
    elif ending == "disabled":
        await users.disable(pool, "runner")
        await users.enable(pool, "runner")
    else:
        await signed_in(pool, "runner")
    with pytest.raises(Unauthenticated):
        await sessions.authenticate(pool, secret)


async def test_guesses_sent_together_are_limited_without_locking_the_user_out_elsewhere(pool):
    await signed_in(pool, "runner")
    refusals = await guesses(pool, "runner", ELSEWHERE, 15)
    assert sum(isinstance(refusal, Unauthenticated) for refusal in refusals) == attempts.PER_USER_AND_ADDRESS
    assert await sessions.sign_in(pool, "runner", PASSWORD, HERE)
    with pytest.raises(LimitReached) as limit:
        await sessions.sign_in(pool, "runner", PASSWORD, ELSEWHERE)
    assert 800 < limit.value.retry_after <= 900
    await pool.execute("UPDATE sign_in_attempts SET at = at - interval '15 minutes'")
    assert await sessions.sign_in(pool, "runner", PASSWORD, ELSEWHERE)


async def test_signing_in_neither_counts_nor_clears_guesses_at_other_users(pool, monkeypatch):
    monkeypatch.setattr(attempts, "PER_ADDRESS", 3)
    await guesses(pool, "owner", HERE, 2)
    for _ in range(3):
        await signed_in(pool, "runner")
    refusals = await guesses(pool, "other", HERE, 2)
    assert {type(refusal) for refusal in refusals} == {Unauthenticated, LimitReached}


async def test_guesses_at_one_user_from_many_addresses_are_limited(pool, monkeypatch):
    monkeypatch.setattr(attempts, "PER_USER", 2)
    refusals = [(await guesses(pool, "owner", f"192.0.2.{host}", 1))[0] for host in range(3)]
    assert [type(refusal) for refusal in refusals] == [Unauthenticated, Unauthenticated, LimitReached]


async def test_a_link_survives_a_short_password_and_then_works_once(pool):
    secret = await invitations.invite(pool, "runner")
    with pytest.raises(InvalidInput, match="12"):
        await invitations.accept(pool, secret, "short")
    uses = (invitations.accept(pool, secret, PASSWORD) for _ in range(3))
    results = await asyncio.gather(*uses, return_exceptions=True)
    assert sorted(type(result).__name__ for result in results) == ["Unauthenticated"] * 2 + ["str"]


async def test_a_replaced_expired_or_disabled_link_is_refused(pool):
    links = [await invitations.invite(pool, "runner") for _ in range(2)]
    await pool.execute("UPDATE invitations SET expires_at = now()")
    links += [await invitations.invite(pool, "owner"), await invitations.invite(pool, "other")]
    await invitations.invite(pool, "owner")
    await users.disable(pool, "other")
    for link in links:
        with pytest.raises(Unauthenticated):
            await invitations.accept(pool, link, PASSWORD)


async def test_the_first_operator_is_offered_until_one_has_a_password(pool):
    await signed_in(pool, "runner")
    assert await invitations.accept(pool, await invitations.first_operator(pool), PASSWORD) == "operator"
    assert (await users.get(pool, "operator")).operator
    assert await invitations.first_operator(pool) is None


async def test_an_ordinary_user_named_operator_is_not_promoted(pool):
    secret = await signed_in(pool, "operator")
    assert await invitations.first_operator(pool) is None
    assert not (await sessions.authenticate(pool, secret)).operator


def test_a_csrf_token_belongs_to_one_session():
    assert sessions.csrf_token("one") == sessions.csrf_token("one") != sessions.csrf_token("two")
