"""What lets an audit's memory stay the same however many episodes an export holds."""

import tracemalloc
from io import BytesIO
from random import Random

import pytest

from ops.bench import synthetic
from runstone.engine.audit import replaying
from runstone.engine.audit.shelf import Shelf
from runstone.engine.proof.statements import NotProved
from tests.audit.exports import export, small_shelves
from tests.support.deployment import quiz


def test_a_shelf_holds_what_a_dict_would():
    rng, shelf, plain = Random(0), Shelf(3), {}
    for step in range(5_000):
        key, action = str(rng.randrange(40)), rng.choice(["set", "change", "discard", "peek"])
        if action == "set":
            shelf[key], plain[key] = [step], [step]
        elif action == "change" and key in plain:
            shelf.get(key).append(step)
            plain[key].append(step)
        elif action == "discard":
            shelf.discard(key)
            plain.pop(key, None)
        assert shelf.peek(key) == plain.get(key)
    assert sorted(shelf.values()) == sorted(plain.values())


def test_a_value_comes_back_from_the_file_with_the_very_objects_that_it_shared():
    shared = []
    shelf = Shelf(1, [shared])
    for key in "abcd":
        shelf[key] = key, shared
    assert shelf.get("a")[1] is shared


async def test_a_replay_of_more_episodes_takes_no_more_memory(deployment, monkeypatch):
    monkeypatch.setattr(synthetic, "OWNERS", ["user"])
    peaks = []
    for more in (50, 50, 500):
        await synthetic.fill(deployment.platform.log, episodes=more, cases=1, slugs=["sums"])
        file = BytesIO(await export(deployment.operator))
        tracemalloc.start()
        with small_shelves(10):
            report = await replaying.replay(file)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (report.ok, report.counts["verdicts"], report.verified.streams) == (True, 600, 601)
    assert peaks[2] - peaks[1] < 500 * 200


async def test_a_file_that_changes_between_its_two_readings_proves_nothing(deployment):
    await deployment.operator.publish(quiz())
    await deployment.operator.run("quiz")

    class Changing(BytesIO):
        def seek(self, place):
            self.__init__(self.getvalue().replace(b'"time_us":1', b'"time_us":2'))

    with pytest.raises(NotProved, match="changed while it was being read"):
        await replaying.replay(Changing(await export(deployment.operator)))
