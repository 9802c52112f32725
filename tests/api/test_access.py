import re

import pytest

from runstone.api.access import scopes_of
from runstone.api.app import create_app
from runstone.api.openapi import routes_of
from runstone.engine.accounts import keys
from runstone.engine.accounts.caller import SCOPES
from tests.support.deployment import USER_SCOPES, quiz

NEED_NO_KEY = {"GET /healthz", "GET /readyz", "POST /api/session", "POST /api/invitations/accept"}
NEED_NO_SCOPE = re.compile(
    r"/api/(user(/keys.*|/usage|/password)?|session)|/schema.*|/metrics|/api/audit/(key|checkpoint|consistency)"
)


def api_routes(deployment):
    for path, method, handler in routes_of(create_app(deployment.platform)):
        if re.match(r"/(api/|healthz|readyz|metrics|schema/openapi)", path):
            yield method, re.sub(r"\{\w+\}", "1", path), handler.opt


async def test_every_route_refuses_no_key_a_revoked_key_and_a_wrong_scope(deploy):
    deployment = await deploy(features={"environment_runs": True})
    revoked = await deployment.user("runner", SCOPES)
    await keys.revoke(deployment.platform.pool, (await keys.list_(deployment.platform.pool))[0].id)
    routes = list(api_routes(deployment))
    assert len(routes) > 40

    for method, path, options in routes:
        route = f"{method} {path}"
        if route in NEED_NO_KEY:
            continue
        assert (await deployment.anonymous.call(method, path, b"{")).status == 401, route
        assert (await revoked.call(method, path, b"{")).status == 401, route
        if not NEED_NO_SCOPE.fullmatch(path):
            needed = (options["scope"], options.get("or_scope"))
            without = await deployment.user("other", [scope for scope in USER_SCOPES if scope not in needed])
            assert (await without.call(method, path, b"{")).status == 403, route


async def test_every_page_and_route_names_its_scope_and_the_schema_agrees(deployment):
    paths = (await deployment.operator.get("/schema/openapi.json"))["paths"]
    for path, method, handler in routes_of(create_app(deployment.platform)):
        assert "scope" in handler.opt or handler.opt.get("public"), f"{method} {path}"
        if operation := paths.get(path, {}).get(method.lower()):
            assert operation.get("x-scope", "").split() == list(scopes_of(handler)), path


async def test_a_page_refuses_a_key_that_lacks_any_one_of_its_scopes(deployment):
    lacking = {
        scope: await deployment.user("other", set(USER_SCOPES) - {scope}) for scope in (*USER_SCOPES, "admin")
    }
    for path, method, handler in routes_of(create_app(deployment.platform)):
        if handler.fn.__module__.startswith("runstone.api.pages"):
            assert scopes_of(handler) or re.match("/(sign-|welcome|account|schema)", path), path
            for scope in scopes_of(handler):
                reply = await lacking[scope].call(method, re.sub(r"\{\w+\}", "1", path))
                assert reply.status == 403, (method, path, scope)


async def test_another_user_can_read_an_episode_but_change_nothing(deployment):
    runner, other = await deployment.user("runner"), await deployment.user("other")
    await deployment.operator.publish(quiz(allow_local_execution=True))
    run = await runner.post("/api/v1/runs", {"challenge": "quiz", "provider": "ollama", "model": "m"})
    changes = [
        path.replace("/1/", f"/{run['id']}/")
        for method, path, _ in api_routes(deployment)
        if method != "GET" and re.match(r"/api/(episodes|v1/runs)/1/", path)
    ]
    assert len(changes) >= 7

    for path in changes:
        assert (await other.call("POST", path)).status == 403, path
    assert (await other.get(f"/api/episodes/{run['id']}"))["owner"] == "runner"
    assert await deployment.operator.post(f"/api/episodes/{run['id']}/cancel") == {"status": "cancelled"}


async def test_a_key_that_can_only_run_follows_its_own_episodes_alone(deployment):
    await deployment.operator.publish(quiz())
    runner, others = await deployment.user("runner", ["run:episodes"]), await deployment.operator.run("quiz")

    assert (await runner.run("quiz"))["score"] == 100
    for rest in ("", "/steps", "/events", "/trace"):
        assert (await runner.call("GET", f"/api/episodes/{others['id']}{rest}")).status == 403


@pytest.mark.parametrize(
    ("path", "code"),
    [("/api/v1/runs", "RUN_PROTOCOL_DISABLED"), ("/api/v1/environments/runs", "SECURITY_REVIEW_REQUIRED")],
)
async def test_a_switch_is_checked_after_the_key_and_before_scope_and_body(deploy, path, code):
    deployment = await deploy(features={"run_protocol": False})
    reader = await deployment.user("other", ["read:challenges"])

    assert (await deployment.anonymous.call("POST", path, b"{")).status == 401
    reply = await reader.call("POST", path, b"{")
    assert (reply.status, reply.code) == (503, code)


async def test_a_key_may_be_a_bearer_token(deployment):
    bearer = {"authorization": f"Bearer {(await deployment.user('runner')).key}"}

    assert (await deployment.anonymous.call("GET", "/api/challenges", headers=bearer)).status == 200


async def test_a_session_changes_nothing_without_its_csrf_token(deployment):
    signed_in = await deployment.signed_in("owner")

    forged = await signed_in.call("POST", "/api/challenges", quiz(), headers={"x-csrf-token": "guess"})

    assert (forged.status, forged.code) == (403, "CSRF_FAILED")
    assert (await signed_in.publish(quiz()))["owner"] == "owner"


@pytest.mark.parametrize(
    "fields",
    [
        {"provenance_level": "platform_verified"},
        {"settings": {"base_url": "http://127.0.0.1:1/v1"}},
        {"model": "http://127.0.0.1:1/v1"},
        {"model": "unknown:model"},
        {"repeats": "2"},
        {"challenge": "ch_\0"},
    ],
)
async def test_a_request_cannot_bring_a_label_or_an_address(deployment, fields):
    await deployment.operator.publish(quiz())

    reply = await deployment.operator.call(
        "POST", "/api/episodes", {"challenge": "quiz", "model": "lab:m"} | fields
    )

    assert (reply.status, await deployment.operator.items("/api/episodes")) == (400, [])


async def test_an_unknown_path_or_method_is_an_error_of_the_usual_shape(deployment):
    assert (await deployment.operator.call("GET", "/api/nothing")).code == "NOT_FOUND"
    assert (await deployment.operator.call("PUT", "/api/episodes")).code == "METHOD_NOT_ALLOWED"
