import pytest

from runstone.engine.log.feed import Feed
from runstone.projections.projector import Projector


@pytest.fixture
async def make_projector(log, database_url):
    """Each one that it makes stands for another process on the same database."""
    made = []

    async def make(*projections):
        made.append(Projector(log, Feed(database_url), *projections))
        await made[-1].prepare()
        return made[-1]

    yield make
    for projector in made:
        await projector.close()


@pytest.fixture
async def projector(make_projector):
    return await make_projector()
