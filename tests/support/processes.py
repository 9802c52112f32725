"""Runstone's long-running commands, as real processes."""

import asyncio
import contextlib
import json
import os
import sys

import psutil
import tomli_w


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def write_settings(home, model_url, **tables):
    lab = {"type": "openai-compatible", "base_url": model_url} | tables.pop("lab", {})
    home.mkdir(exist_ok=True)
    (home / "runstone.toml").write_text(tomli_w.dumps({"providers": {"lab": lab}} | tables))


@contextlib.asynccontextmanager
async def started(*arguments, env):
    """Yields the process and the JSON that it prints once it is up, and stops it in good order."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "runstone.cli", *map(str, arguments), "--json"),
        env=os.environ | env,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        yield process, json.loads(await process.stdout.readuntil(b"\n}\n"))
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
