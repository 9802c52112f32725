import asyncio
import itertools

import pytest

from runstone.api.views.runs import NewRun
from runstone.cli.client.runs import Runs
from runstone.cli.own_machine import answering
from runstone.cli.own_machine.bookmark import run_to_answer
from runstone.cli.own_machine.sources import AnswerSource
from runstone.engine.domain.generation import Reply
from runstone.engine.errors import Unavailable
from tests.support.deployment import quiz


@pytest.mark.parametrize("first_arrives", [False, True])
async def test_answers_that_outlast_an_outage_are_each_sent_once_by_the_next_command(
    deployment, tmp_path, monkeypatch, first_arrives
):
    monkeypatch.setenv("RUNSTONE_HOME", str(tmp_path / "home"))
    api, calls, send = deployment.operator, itertools.count(), Runs.answer
    await api.publish(quiz(public=1, allow_local_execution=True))

    async def model(_):
        # The second call is still in flight when the command gives up on the server.
        await asyncio.sleep(0.2 + 0.4 * ((call := next(calls)) == 1))
        return Reply(f"reply {call}")

    def command():
        asked, source = (
            NewRun("quiz", "m", repeats=4, provider="ollama"),
            AnswerSource("ollama", "m", 2, model),
        )
        with api.client() as client, run_to_answer(client, asked) as (episode, unsent):
            asyncio.run(answering.Answering(client, episode.id, source, unsent, lambda _: None).run())
            return {"id": episode.id}

    def away(runs, episode_id, answer, wait):
        if first_arrives and answer.answer == "reply 0":
            send(runs, episode_id, answer, wait=wait)
        raise Unavailable("The server is away.")

    with monkeypatch.context() as outage:
        outage.setattr(answering, "OUTAGE_SECONDS", 0)
        outage.setattr(Runs, "answer", away)
        with pytest.raises(Unavailable):
            await asyncio.to_thread(command)
    episode = await api.wait(await asyncio.to_thread(command))

    steps = await api.steps(episode)
    assert sorted(step["answer"] for step in steps) == [f"reply {call}" for call in range(4)]
    assert list((tmp_path / "home" / "own-machine").glob("*.unsent")) == []
