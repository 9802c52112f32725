import logging
import traceback
from urllib.parse import quote

import pytest
from aiohttp import web

from runstone.engine.providers.client import ModelClient
from runstone.engine.providers.failure import ProviderFailure
from runstone.engine.providers.settings import ProviderSettings
from tests.support.provider_replies import reply_body
from tests.support.providers import KEY, TYPES, ask, client_for, connected, error, fake_provider

each_type = pytest.mark.parametrize("kind", TYPES)
SECRET_PART = KEY.partition("/")[2]


async def all_that_a_failure_shows(call):
    with pytest.raises(ProviderFailure) as raised:
        await call
    return "".join(traceback.format_exception(raised.value)) + repr(vars(raised.value))


@each_type
@pytest.mark.parametrize("status", [200, 400, 401, 500])
async def test_a_key_that_an_error_echoes_reaches_no_failure_and_no_log(kind, status, caplog):
    caplog.set_level(logging.DEBUG)
    echo = error(kind, status, f"Got {KEY} and {quote(KEY, safe='')} and test-****{SECRET_PART}.")
    async with connected(kind, echo, max_retries=0) as (server, client):
        shown = await all_that_a_failure_shows(ask(client))
        server.listing = echo
        shown += await client.probe("lab") or ""
    assert KEY in str(server.calls[0].headers)
    assert "[redacted]" in shown
    assert SECRET_PART not in shown + caplog.text + server.calls[0].path


@each_type
async def test_a_key_that_a_reply_echoes_is_struck_out(kind):
    body = reply_body(kind, f"Use {KEY}.", reasoning=KEY) | {"model": KEY, "modelVersion": KEY}
    async with connected(kind, body) as (_, client):
        reply = await ask(client)
    assert reply.text == "Use [redacted]."
    assert SECRET_PART not in repr(reply)


async def test_a_placeholder_key_is_not_struck_from_an_answer():
    async with fake_provider("openai", "print('EMPTY')") as server:
        table = ProviderSettings(type="openai", base_url=server.base_url, api_key_env="LAB_KEY")
        async with ModelClient({"lab": table}, {"LAB_KEY": "EMPTY"}) as client:
            assert (await ask(client)).text == "print('EMPTY')"


async def test_credentials_in_a_base_url_are_sent_and_never_shown():
    def echo(call):
        return web.Response(status=400, text=f"{call.path} {call.headers['authorization']} {SECRET_PART}")

    async with fake_provider("openai", echo) as server:
        url = server.base_url.replace("//", f"//lab:{SECRET_PART}@") + "?token=in-the-query"
        async with client_for("openai", url, api_key_env=None) as client:
            shown = await all_that_a_failure_shows(ask(client))
    scheme, login = server.calls[0].headers["authorization"].split()
    assert (scheme, server.calls[0].path) == ("Basic", "/v1/chat/completions?token=in-the-query")
    shown += repr(ProviderSettings(type="openai", base_url=url))
    assert not [secret for secret in (SECRET_PART, login, "in-the-query") if secret in shown]


async def test_a_redirect_never_takes_the_key_elsewhere():
    async with fake_provider("anthropic") as elsewhere:
        moved = web.Response(status=307, headers={"Location": f"{elsewhere.origin}/v1/messages"})
        async with connected("anthropic", moved) as (_, client):
            assert "Redirects are not followed" in await all_that_a_failure_shows(ask(client))
    assert not elsewhere.calls


@pytest.mark.parametrize(
    ("variable", "environ", "problem"),
    [
        ("LAB_KEY", {}, "LAB_KEY is not set"),
        ("LAB_KEY", {"LAB_KEY": f"{SECRET_PART}\nx"}, "LAB_KEY holds a character"),
        (f"gsk_{SECRET_PART}", {}, "the variable that api_key_env names is not set"),
    ],
)
async def test_an_unusable_key_is_named_by_its_variable_alone(variable, environ, problem):
    async with fake_provider("openai") as server:
        table = ProviderSettings(type="openai", base_url=server.base_url, api_key_env=variable)
        async with ModelClient({"lab": table}, environ) as client:
            shown = await all_that_a_failure_shows(ask(client))
    assert problem in shown
    assert SECRET_PART not in shown
    assert not server.calls
