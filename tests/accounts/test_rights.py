import asyncio
import re

from runstone.engine.accounts import attempts, invitations, users
from tests.pages.browsing import submit
from tests.support.deployment import PASSWORD, USER_SCOPES

NEW_PASSWORD = "another long password"


async def scopes(api):
    return (await api.get("/api/user"))["scopes"]


async def sign_in(deployment, user, password):
    return (
        await deployment.anonymous.call("POST", "/api/session", {"user": user, "password": password})
    ).status


async def test_building_images_is_granted_user_by_user_and_withdrawn_from_their_keys_too(deployment):
    builder, asked = await deployment.signed_in("builder"), {"scopes": ["audit", "build:images"]}
    assert (await builder.call("POST", "/api/user/keys", asked)).status == 403
    assert "build:images" in await scopes(deployment.operator)

    assert (await deployment.operator.command("users", "grant", "builder", "build:images")).exit_code == 0
    key = {"x-api-key": (await builder.post("/api/user/keys", asked))["secret"]}
    assert (await deployment.operator.command("users", "withdraw", "builder", "build:images")).exit_code == 0

    assert await scopes(builder) == USER_SCOPES
    assert (await deployment.anonymous.call("GET", "/api/user", headers=key)).json["scopes"] == ["audit"]
    assert (await deployment.operator.call("PUT", "/api/users/builder/scopes/audit")).status == 400


async def test_the_operators_role_is_taken_from_sessions_and_keys_but_never_from_the_last(deployment):
    first, first_key = (
        await deployment.signed_in("first", operator=True),
        await deployment.user("first", ["admin"]),
    )
    await deployment.operator.post("/api/invitations", {"user": "not-yet", "operator": True})
    for method, path in (("POST", "disable"), ("DELETE", "scopes/admin")):
        assert (await first.call(method, f"/api/users/first/{path}")).code == "LAST_OPERATOR"

    second = await deployment.signed_in("second", operator=True)
    assert (await second.call("DELETE", "/api/users/first/scopes/admin")).json["operator"] is False

    assert await scopes(first) == await scopes(first_key) == USER_SCOPES


async def test_two_operators_cannot_disable_each_other_at_once(deployment):
    for name in ("first", "second"):
        await deployment.user(name, ["admin"])
    both = (users.disable(deployment.platform.pool, name) for name in ("first", "second"))

    results = await asyncio.gather(*both, return_exceptions=True)

    assert sorted(type(result).__name__ for result in results) == ["User", "WrongState"]


async def test_a_key_shows_who_made_it_and_with_which_key(deployment):
    maker = await deployment.user("maker", ["admin"])
    (makers_key,) = await maker.items("/api/user/keys")

    made = await maker.post("/api/user/keys", {"scopes": ["audit"], "user": "ci"})

    assert (made["created_by"], made["created_with"]) == ("maker", makers_key["id"])
    assert f"by maker, with {makers_key['id']}" in (await maker.call("GET", "/users/ci")).text


async def test_a_name_in_another_letter_case_makes_no_second_user(deployment):
    await deployment.user("Operator")

    for path, body in (("/api/invitations", {}), ("/api/user/keys", {"scopes": ["audit"]})):
        refused = await deployment.operator.call("POST", path, body | {"user": "OPERATOR"})
        assert (refused.status, "named Operator" in refused.text) == (409, True)
    assert await invitations.first_operator(deployment.platform.pool)


async def test_a_link_uses_the_public_address_of_the_server_or_of_the_command(deployment):
    deployment.platform.public_url = "https://evals.example.org"

    for env, start in (({}, "evals"), ({"RUNSTONE_PUBLIC_URL": "https://other.example.org/"}, "other")):
        printed = await deployment.operator.command("users", "invite", "guest", env=env)
        assert printed.stdout.startswith(f"https://{start}.example.org/welcome?token=")


async def test_a_reset_link_lets_a_locked_out_user_in(deployment, monkeypatch):
    monkeypatch.setattr(attempts, "PER_USER_AND_ADDRESS", 1)
    assert [await sign_in(deployment, "runner", "wrong") for _ in range(2)] == [401, 429]
    token = await invitations.invite(deployment.platform.pool, "runner")

    welcomed = await submit(deployment.anonymous, "/welcome", token=token, password=PASSWORD, again=PASSWORD)

    assert (welcomed.status, "runstone_session=rss_" in welcomed.headers["set-cookie"]) == (303, True)
    assert await sign_in(deployment, "runner", PASSWORD) == 200


async def test_changing_a_password_takes_the_current_one_and_ends_other_sessions(deployment):
    here = await deployment.signed_in("runner")
    opened = await deployment.anonymous.call("POST", "/api/session", {"user": "runner", "password": PASSWORD})
    elsewhere = {"cookie": opened.headers["set-cookie"].split(";")[0]}
    wrong = {"current_password": "a guess", "new_password": NEW_PASSWORD}
    assert (await here.call("POST", "/api/user/password", wrong)).code == "WRONG_PASSWORD"

    changed = await submit(
        here, "/account/password", current=PASSWORD, password=NEW_PASSWORD, again=NEW_PASSWORD
    )

    assert "password is changed" in (await here.call("GET", changed.headers["location"])).text
    assert (await deployment.anonymous.call("GET", "/api/user", headers=elsewhere)).status == 401
    assert [await sign_in(deployment, "runner", each) for each in (PASSWORD, NEW_PASSWORD)] == [401, 200]


async def test_a_key_is_revoked_from_the_account_page_while_a_projection_is_halted(deployment):
    session, leaked = await deployment.signed_in("runner"), await deployment.user("runner")
    (key,) = await leaked.items("/api/user/keys")
    await deployment.platform.pool.execute("UPDATE projection_generations SET halted = 'broken'")

    page = await session.call("GET", "/account")

    assert (page.status, key["id"] in page.text, "has halted" in page.text) == (200, True, True)
    assert (await submit(session, f"/account/keys/{key['id']}/revoke")).status == 303
    assert (await leaked.call("GET", "/api/user")).status == 401


async def test_an_operator_invites_promotes_and_disables_on_the_pages(deployment):
    operator = await deployment.signed_in("operator", operator=True)

    first, reloaded = [await submit(operator, "/users", user="guest", form_token="one") for _ in range(2)]
    token = re.search(f"{deployment.url}/welcome.token=(\\w+)", first.text)[1]
    assert "already made a link" in reloaded.text
    assert await invitations.invited_user(deployment.platform.pool, token) == "guest"
    for action, shown in (("scopes/build:images/grant", "Builds images"), ("disable", "Disabled")):
        done = await submit(operator, f"/users/guest/{action}")
        assert f">{shown}<" in (await operator.call("GET", done.headers["location"])).text


async def test_a_former_operators_keys_build_images_only_if_that_was_granted_too(deployment):
    api, held = deployment.operator, {}
    await deployment.signed_in("stays", operator=True)
    for name in ("plain", "builder"):
        await deployment.signed_in(name, operator=True)
        held[name] = await deployment.user(name, ["audit", "build:images"])
    await api.call("PUT", "/api/users/builder/scopes/build:images")

    for name in held:
        assert (await api.call("DELETE", f"/api/users/{name}/scopes/admin")).status == 200

    assert [await scopes(key) for key in held.values()] == [["audit"], ["audit", "build:images"]]


async def test_a_users_page_offers_to_withdraw_what_only_a_key_of_theirs_holds(deployment):
    await deployment.user("bot", ["build:images"])

    page = await deployment.operator.call("GET", "/users/bot")

    assert "/scopes/build:images/withdraw" in page.text
