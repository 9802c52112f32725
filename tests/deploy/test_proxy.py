import asyncio
import json
import os
import re
import socket
import ssl
import sys
from pathlib import Path

import aiohttp
import pytest

from tests.deploy.parts import folder_with_certificate, free_port, listening
from tests.support.deployment import PASSWORD, quiz

ROOT = Path(__file__).parents[2]
SUBJECTS = "SELECT count(DISTINCT subject) FROM sign_in_attempts"


@pytest.mark.parametrize(("proxies", "believed"), [("127.0.0.1", True), ("192.0.2.0/24", False)])
async def test_a_forwarded_address_counts_only_from_a_named_proxy(deploy, monkeypatch, proxies, believed):
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", proxies)
    server = await deploy(worker=False)
    wrong, subjects = {"user": "other", "password": "wrong"}, []
    for address in ("198.51.100.1", "198.51.100.2"):
        reply = await server.anonymous.call(
            "POST", "/api/session", wrong, headers={"x-forwarded-for": address}
        )
        assert reply.status == 401
        subjects.append(await server.platform.pool.fetchval(SUBJECTS))
    assert (subjects[1] > subjects[0]) == believed


async def test_the_one_time_link_begins_with_the_public_url(database_url):
    variables = {
        "RUNSTONE_DATABASE_URL": database_url,
        "RUNSTONE_PUBLIC_URL": "https://runstone.example.org/",
    }
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "runstone.cli", "serve", "--port=0", "--no-worker", "--json"),
        env=os.environ | variables,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        printed = await process.stdout.readuntil(b"}")
    finally:
        process.terminate()
        await process.wait()
    assert json.loads(printed)["setup_link"].startswith("https://runstone.example.org/welcome?token=")


async def test_behind_nginx_the_cookie_is_secure_visitors_are_told_apart_and_events_stream(deployment):
    port, api, may_answer = free_port(), deployment.operator, asyncio.Event()
    await deployment.signed_in("ada")
    await api.publish(quiz())

    async def answer(model, prompt):
        await may_answer.wait()
        return prompt.split()[-1]

    deployment.model.answer = answer
    (proxying,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/how-to/operations.md").read_text(), re.S)
    with folder_with_certificate() as folder:
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/pid; events {{}}
            http {{ access_log off; {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
              server {{
                listen 127.0.0.1:{port} ssl;
                ssl_certificate {folder}/certificate.pem; ssl_certificate_key {folder}/key.pem;
                {proxying.replace("http://127.0.0.1:8420", deployment.url)}
            }} }}""")
        trusting = ssl.create_default_context(cafile=folder / "certificate.pem")

        def visitor(address):
            connector = aiohttp.TCPConnector(ssl=trusting, local_addr=(address, 0), family=socket.AF_INET)
            return aiohttp.ClientSession(f"https://localhost:{port}", connector=connector)

        async with (
            listening(port, "nginx", "-e", "stderr", "-c", folder / "nginx.conf"),
            visitor("127.0.0.2") as first,
            visitor("127.0.0.3") as second,
        ):
            signed_in = await first.post("/api/session", json={"user": "ada", "password": PASSWORD})
            assert signed_in.cookies["runstone_session"]["secure"]

            subjects = []
            for each, claimed in ((first, "192.0.2.1"), (first, "192.0.2.2"), (second, "192.0.2.1")):
                wrong = {"user": "other", "password": "wrong"}
                await each.post("/api/session", json=wrong, headers={"x-forwarded-for": claimed})
                subjects.append(await deployment.platform.pool.fetchval(SUBJECTS))
            assert subjects[0] == subjects[1] < subjects[2]

            path = f"/api/episodes/{(await api.start('quiz'))['id']}/events"
            async with first.get(path, headers=api.headers | {"accept": "text/event-stream"}) as stream:
                await asyncio.wait_for(stream.content.readuntil(b"created"), 10)
                may_answer.set()
                assert b"completed" in await stream.read()
