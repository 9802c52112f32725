import pytest

from tests.workspace.support import opened_workspaces


@pytest.fixture(scope="session")
async def workspaces():
    async with opened_workspaces() as opened:
        yield opened
