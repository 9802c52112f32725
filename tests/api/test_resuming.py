import asyncio
from types import SimpleNamespace

import pytest

from runstone.api.services.control import reopen
from runstone.engine.domain.episode import decider
from runstone.engine.errors import WrongState
from runstone.engine.worker import holds
from runstone.engine.worker.jobs import holder_of
from tests.support.deployment import quiz


@pytest.fixture
async def interrupted(deploy):
    deployment = await deploy(worker=False)
    await deployment.operator.publish(quiz())
    journal = await deployment.platform.journals.of((await deployment.operator.start("quiz"))["id"])
    await journal.decide(lambda state: decider.fail(state, "interrupted", "It ended first."))
    return deployment.platform, journal


def command(platform, name):
    return SimpleNamespace(url=platform.url, pool=platform.pool, holder=name)


async def test_a_command_that_dies_before_it_holds_an_episode_has_not_resumed_it(interrupted, monkeypatch):
    platform, journal = interrupted

    async def die(*_):
        raise ConnectionError

    monkeypatch.setattr(holds, "take", die)
    with pytest.raises(ConnectionError):
        await reopen(command(platform, "first"), journal, "operator")

    assert (await journal.refresh()).status == "failed"


async def test_of_commands_that_resume_at_once_the_one_that_succeeds_holds_the_episode(interrupted):
    platform, journal = interrupted
    names = ["first", "second"]

    with holds.showing_life(platform.home, "first"), holds.showing_life(platform.home, "second"):
        tries = (reopen(command(platform, name), journal, name) for name in names)
        outcomes = await asyncio.gather(*tries, return_exceptions=True)

        assert {type(each) for each in outcomes} == {type(None), WrongState}
        assert await holder_of(platform.pool, journal.id) == names[outcomes.index(None)]
