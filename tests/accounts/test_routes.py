import asyncio
import secrets

import pytest

from tests.support.deployment import PASSWORD, open_deployment, run_command


@pytest.fixture(scope="module")
async def server(databases, tmp_path_factory):
    async with (
        databases.fresh() as url,
        open_deployment(tmp_path_factory.mktemp("home"), url, worker=False) as it,
    ):
        yield it


async def status_with(server, secret):
    return (await server.anonymous.call("GET", "/api/user", headers={"x-api-key": secret})).status


async def test_an_invited_user_signs_in_makes_a_key_and_signs_out(server):
    token = (await server.operator.post("/api/invitations", {"user": "owner"}))["token"]
    browser = server.anonymous
    assert (await browser.post("/api/invitations/accept", {"token": token, "password": PASSWORD}))[
        "has_password"
    ]
    reply = await browser.call("POST", "/api/session", {"user": "owner", "password": PASSWORD})
    cookie, *attributes = reply.headers["set-cookie"].lower().split("; ")
    assert {"httponly", "samesite=lax"} <= set(attributes)
    assert (reply.headers["cache-control"], reply.json["operator"]) == ("no-store", False)

    session = {"cookie": cookie, "x-csrf-token": reply.json["csrf_token"]}
    assert (await browser.call("GET", "/api/user", headers={"cookie": cookie})).json == reply.json
    asked = ("POST", "/api/user/keys", {"scopes": ["audit"]})
    assert (await browser.call(*asked, headers={"cookie": cookie})).code == "CSRF_FAILED"
    assert await status_with(server, (await browser.call(*asked, headers=session)).json["secret"]) == 200
    assert (
        "Max-Age=0" in (await browser.call("DELETE", "/api/session", headers=session)).headers["set-cookie"]
    )
    assert (await browser.call("GET", "/api/user", headers=session)).status == 401


async def test_signing_in_is_secure_behind_tls_and_refused_from_another_site(server):
    await server.signed_in("visitor")
    asked = ("POST", "/api/session", {"user": "visitor", "password": PASSWORD})
    behind_tls = await server.anonymous.call(*asked, headers={"x-forwarded-proto": "https"})
    assert "Secure" in behind_tls.headers["set-cookie"]
    assert (await server.anonymous.call(*asked, headers={"sec-fetch-site": "cross-site"})).status == 403
    assert (await server.anonymous.call("POST", "/api/session", b" " * 40_000)).status == 413


async def test_no_caller_makes_a_key_with_more_than_it_holds(server):
    narrow, session = await server.user("narrow", ["audit"]), await server.signed_in("narrow")
    for caller, asked in [
        (narrow, {"scopes": ["audit", "run:episodes"]}),
        (narrow, {"scopes": ["audit"], "user": "other"}),
        (session, {"scopes": ["admin"]}),
    ]:
        assert (await caller.call("POST", "/api/user/keys", asked)).status == 403
    assert len(await narrow.items("/api/user/keys")) == 1


async def test_a_key_revokes_only_its_users_keys_and_none_stronger_than_itself(server):
    weak, strong = await server.user("pair", ["audit"]), await server.user("pair")
    stranger = await server.user("stranger")
    weak_id, strong_id = (key["id"] for key in await weak.items("/api/user/keys", limit=1))
    assert (await weak.call("DELETE", f"/api/user/keys/{strong_id}")).status == 403
    assert (await stranger.call("DELETE", f"/api/user/keys/{weak_id}")).status == 404
    assert (await strong.call("DELETE", f"/api/user/keys/{weak_id}")).json["revoked_at"]
    assert [await status_with(server, each.key) for each in (weak, strong)] == [401, 200]


async def test_a_repeated_request_makes_one_key_and_stores_no_secret(server):
    user, asked = await server.user("repeater"), ("POST", "/api/user/keys", {"scopes": ["audit"]})
    first, second = [(await user.call(*asked, headers={"idempotency-key": "once"})).json for _ in range(2)]
    assert second == first | {"secret": None}
    assert first["secret"].encode() not in await server.platform.pool.fetchval(
        "SELECT response FROM idempotency_keys"
    )


async def test_only_an_operator_manages_users(server):
    user = await server.user("ordinary")
    for method, path in [
        ("GET", "/api/users"),
        ("GET", "/api/keys"),
        ("POST", "/api/invitations"),
        ("POST", "/api/users/ordinary/disable"),
        ("POST", "/api/users/ordinary/enable"),
    ]:
        assert (await user.call(method, path)).status == 403
    assert (await server.operator.call("POST", "/api/users/nobody/disable")).status == 404


async def test_the_commands_manage_keys_and_users(server):
    run = server.operator.command
    made = await run(
        "keys", "create", "--user", "ci", "--scopes", "audit, read:episodes", "--label", "nightly"
    )
    (secret,) = made.stdout.splitlines()
    (key,) = (await run("keys", "list", "--json", env={"RUNSTONE_API_KEY": secret})).json["items"]
    assert (key["user"], key["label"], key["scopes"]) == ("ci", "nightly", ["read:episodes", "audit"])
    for arguments, status in [
        (("users", "disable", "ci"), 401),
        (("users", "enable", "ci"), 200),
        (("keys", "revoke", key["id"]), 401),
    ]:
        assert (await run(*arguments)).exit_code == 0
        assert await status_with(server, secret) == status
    assert (await run("users", "invite", "ci", "--operator")).stdout.startswith(
        f"{server.url}/welcome?token="
    )
    assert ["ci", "yes", "no", "no", "yes"] in [
        line.split() for line in (await run("users", "list")).stdout.splitlines()
    ]
    misspelt = await run("keys", "create", "--user", "ci", "--scopes", "read:episode")
    assert (misspelt.exit_code, misspelt.stdout, "'read:episode' is not" in misspelt.stderr) == (2, "", True)


async def test_a_key_made_with_no_server_running_works_once_there_is_one(deploy, database_url, tmp_path):
    env = {"RUNSTONE_HOME": str(tmp_path), "RUNSTONE_DATABASE_URL": database_url}
    made = await run_command("keys", "create", "--user", "runner", "--scopes", "audit", env=env)
    server = await deploy(database_url=database_url, home=tmp_path, worker=False)
    assert await status_with(server, made.stdout.strip()) == 200


async def test_requests_sent_together_under_one_idempotency_key_make_one_key(server):
    user, asked = await server.user("hasty"), ("POST", "/api/user/keys", {"scopes": ["audit"]})

    replies = await asyncio.gather(*(user.call(*asked, headers={"idempotency-key": "k"}) for _ in range(8)))

    assert len({reply.json["id"] for reply in replies}) == 1
    assert sum(reply.json["secret"] is not None for reply in replies) == 1


async def test_a_long_forwarded_address_is_a_failed_sign_in_like_any_other(server):
    headers, wrong = {"x-forwarded-for": secrets.token_hex(3_000)}, {"user": "nobody", "password": "wrong"}

    assert (await server.anonymous.call("POST", "/api/session", wrong, headers=headers)).status == 401
