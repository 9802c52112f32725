import asyncio
import secrets
import textwrap

from runstone.sandbox.backends.docker import INSTALLATION_LABEL
from runstone.sandbox.python.profile import Execution


def program(source, stdin=b"", *, timeout=20, check=None, files=(), **options):
    check = None if check is None else textwrap.dedent(check).encode()
    return Execution(textwrap.dedent(source).encode(), stdin, timeout, check, files, **options)


async def output_of(session, source, stdin=b""):
    outcome = await session.run(program(source, stdin))
    assert outcome.status == "completed", outcome
    return outcome.stdout.decode().strip()


async def container_of(session):
    """Something that tells one container from another: when its supervisor started, and its namespace."""
    source = "import os; print(open('/proc/1/stat').read().split()[21], os.readlink('/proc/self/ns/pid'))"
    return await output_of(session, source)


def new_installation():
    return f"test-{secrets.token_hex(6)}"


async def containers(engine, installation):
    found = await engine.containers.list(
        all=True, filters={"label": [f"{INSTALLATION_LABEL}={installation}"]}
    )
    return {container.id for container in found}


async def eventually(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.05)
