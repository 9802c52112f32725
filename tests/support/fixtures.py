import contextlib

import pytest

from tests.support.deployment import open_deployment


@pytest.fixture
async def deploy(databases, tmp_path_factory):
    """`await deploy(features={...}, sandbox={}, worker=False)`: a server of the test's own."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(*, database_url=None, home=None, **tables):
            url = database_url or await stack.enter_async_context(databases.fresh())
            return await stack.enter_async_context(
                open_deployment(home or tmp_path_factory.mktemp("home"), url, **tables)
            )

        yield start


@pytest.fixture
async def deployment(deploy):
    """A fresh server whose sandbox is off."""
    return await deploy()


@pytest.fixture(scope="module")
async def sandboxed(databases, tmp_path_factory):
    """A server with a real sandbox, shared by a module's tests."""
    async with (
        databases.fresh() as url,
        open_deployment(tmp_path_factory.mktemp("home"), url, sandbox={}) as shared,
    ):
        yield shared
