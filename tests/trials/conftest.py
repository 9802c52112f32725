import pytest

from tests.support.deployment import open_deployment
from tests.trials.support import PRICES, Agent


@pytest.fixture(scope="module")
async def server(databases, tmp_path_factory):
    """Shared by a module's tests, so each publishes under a slug of its own."""
    async with (
        databases.fresh() as url,
        open_deployment(tmp_path_factory.mktemp("home"), url, sandbox={}, lab=dict(PRICES)) as shared,
    ):
        yield shared


@pytest.fixture
def agent(server):
    return Agent(server.model)
