import asyncio
import json
import os
import sys

import pytest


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
        subjects.append(
            await server.platform.pool.fetchval("SELECT count(DISTINCT subject) FROM sign_in_attempts")
        )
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
