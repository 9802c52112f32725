"""A real server on real PostgreSQL, with a scripted model behind the provider `lab`."""

import asyncio
import contextlib
import json
import os
import sys
from dataclasses import dataclass

import aiohttp
import msgspec

from runstone.api.listener import listen
from runstone.cli.client import Client
from runstone.cli.hosting import hosted
from runstone.engine.accounts import invitations, keys, sessions
from runstone.engine.accounts.caller import SIGN_IN_SCOPES
from runstone.engine.providers.scripted import scripted_endpoint
from runstone.engine.settings import Settings

USER_SCOPES = list(SIGN_IN_SCOPES)
PASSWORD = "a long test password"


class Model:
    """Set `answer(model, prompt)` (async or not) to give text or a response. `asked` logs each call."""

    def __init__(self):
        self.answer = lambda model, prompt: prompt.split()[-1]
        self.asked = []

    def __call__(self, model, messages):
        self.asked.append((model, messages))
        return self.answer(model, messages[-1]["content"])


@dataclass
class Reply:
    status: int
    headers: object
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def code(self):
        return self.json["error"]["code"]


@dataclass
class Ran:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


async def run_command(*arguments, env, cwd=None):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "runstone.cli", *map(str, arguments)),
        env=os.environ | env,
        cwd=cwd,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    stdout, stderr = await process.communicate()
    return Ran(process.returncode, stdout.decode(), stderr.decode())


class Api:
    """One user's calls. `call` returns any reply; `get` and `post` insist on success and return its JSON."""

    def __init__(self, http, url, headers):
        self.http, self.url, self.headers = http, url, headers
        self.key = headers.get("x-api-key")

    async def call(self, method, path, body=None, *, headers=None, **query):
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        sent = self.headers | (headers or {})
        async with self.http.request(
            method, self.url + path, data=data, params=query, headers=sent, allow_redirects=False
        ) as reply:
            return Reply(reply.status, reply.headers, await reply.text())

    async def get(self, path, **query):
        reply = await self.call("GET", path, **query)
        assert reply.status == 200, reply.text
        return reply.json

    async def post(self, path, body=None, **query):
        reply = await self.call("POST", path, body, **query)
        assert reply.status in (200, 201, 202), reply.text
        return reply.json

    async def items(self, path, **query):
        page = await self.get(path, **query)
        items = page["items"]
        while page["next_cursor"]:
            page = await self.get(path, **query, cursor=page["next_cursor"])
            items += page["items"]
        return items

    async def publish(self, challenge):
        return await self.post("/api/challenges", challenge)

    async def start(self, challenge, model="lab:model", **fields):
        return await self.post("/api/episodes", {"challenge": challenge, "model": model, **fields})

    async def wait(self, episode):
        while (now := await self.get(f"/api/episodes/{episode['id']}", wait=30))["status"] in (
            "queued",
            "running",
        ):
            pass
        return now

    async def landed(self, episode):
        """Waits until a stopped episode's draws in flight have been judged for its board."""

        async def has_landed():
            return not (await self.get(f"/api/episodes/{episode['id']}"))["landing"]

        await eventually(has_landed)

    async def run(self, challenge, model="lab:model", **fields):
        return await self.wait(await self.start(challenge, model, **fields))

    async def steps(self, episode, **query):
        return await self.items(f"/api/episodes/{episode['id']}/steps", **query)

    async def events(self, episode, **query):
        return await self.items(f"/api/episodes/{episode['id']}/events", limit=1000, **query)

    async def command(self, *arguments, cwd=None, env=None):
        """Runs `runstone ...` in a process of its own, as this user."""
        mine = {"RUNSTONE_URL": self.url, "RUNSTONE_API_KEY": self.key}
        return await run_command(*arguments, env=mine | (env or {}), cwd=cwd)

    def client(self):
        """The server shares the test's loop, so call this client through `asyncio.to_thread`."""
        return Client(self.url, self.key)


class Deployment:
    def __init__(self, platform, server, model, model_url, http):
        self.platform, self.url, self.model, self.model_url = platform, server.url, model, model_url
        self._http = http
        self.operator = Api(http, self.url, {"x-api-key": server.key})
        self.anonymous = Api(http, self.url, {})

    async def user(self, name, scopes=USER_SCOPES):
        _, secret = await keys.create(self.platform.pool, name, scopes)
        return Api(self._http, self.url, {"x-api-key": secret})

    async def signed_in(self, name, *, operator=False):
        pool = self.platform.pool
        await invitations.accept(pool, await invitations.invite(pool, name, operator), PASSWORD)
        secret = await sessions.sign_in(pool, name, PASSWORD, "127.0.0.1")
        headers = {"cookie": f"runstone_session={secret}", "x-csrf-token": sessions.csrf_token(secret)}
        return Api(self._http, self.url, headers)


@contextlib.asynccontextmanager
async def open_deployment(home, database_url, *, worker=True, **tables):
    """`tables` are those of runstone.toml. The sandbox is off unless they give `sandbox={}`."""
    model = Model()
    async with scripted_endpoint(model) as model_url:
        lab = {"type": "openai-compatible", "base_url": model_url, "backoff_seconds": 0.001, "max_retries": 1}
        worker_table = {"drain_seconds": 0} | (worker if isinstance(worker, dict) else {})
        tables = {"sandbox": {"enabled": False}, "worker": worker_table} | tables
        tables["providers"] = {"lab": lab | tables.pop("lab", {})} | tables.get("providers", {})
        settings, listener = msgspec.convert(tables, Settings), listen("127.0.0.1", 0)
        jar, connector = aiohttp.DummyCookieJar(), aiohttp.TCPConnector(limit=0)
        async with (
            hosted(home, settings, database_url, listener, worker=worker is not False) as (platform, server),
            aiohttp.ClientSession(cookie_jar=jar, connector=connector) as http,
        ):
            await platform.self_tested()
            yield Deployment(platform, server, model, model_url, http)


def quiz(slug="quiz", *, public=2, private=1, **fields):
    """A model-only challenge that the default model gets right: each prompt ends in its own answer."""
    cases = [
        {
            "id": f"c{n}",
            "prompt": f"Say {n}",
            "expected": str(n),
            "visibility": "public" if n < public else "private",
        }
        for n in range(public + private)
    ]
    return {"slug": slug, "title": "Quiz", "judge": {"type": "exact"}, "cases": cases} | fields


def echo(slug="echo", *, public=2, private=1, timeout_seconds=10, **fields):
    """A sandbox challenge of one task, which `program("print(input())")` solves."""
    cases = [
        {
            "id": f"c{n}",
            "input": f"{n}\n",
            "expected": str(n),
            "visibility": "public" if n < public else "private",
        }
        for n in range(public + private)
    ]
    blueprint = {"sandbox_type": "python", "timeout_seconds": timeout_seconds}
    return (
        quiz(slug, title="Echo", instructions="Print the input.", blueprint=blueprint, cases=cases) | fields
    )


def program(source):
    return f"```python\n{source}\n```"


async def eventually(condition, seconds=30):
    """Polls a function, async or not, until it returns something true."""
    async with asyncio.timeout(seconds):
        while True:
            result = condition()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
            await asyncio.sleep(0.02)
