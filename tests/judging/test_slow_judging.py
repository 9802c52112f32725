"""What is slow for one challenge happens in a side process, and holds up nothing else."""

import asyncio
import os
import signal
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from runstone.engine.domain.challenge import Case, Definition
from runstone.engine.domain.generation import Reply
from runstone.engine.judging import patterns
from runstone.engine.judging.aside import aside
from runstone.engine.judging.candidate import InvalidJudgment
from runstone.engine.judging.judges import ChoiceJudge, JsonJudge, NumericJudge, RegexJudge
from runstone.engine.judging.step import Evaluator
from tests.judging.judged import of_reply


async def verdict(slug, judge, expected, text, version=None):
    evaluator, case = (
        Evaluator(Definition(slug=slug, title="", judge=judge), version),
        Case("1", expected=expected),
    )
    return (await evaluator.judge(case, await evaluator.read_aside(Reply(text), [case]), None))[0]


@pytest.mark.parametrize("version", ["1", "2"])
def test_slow_patterns_hold_up_neither_the_thread_pool_nor_another_challenge(version):
    async def race():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        endless = (verdict("slow", RegexJudge(), "(a|aa)+$", "a" * 60 + "!", version) for _ in range(20))
        slow = [*map(asyncio.create_task, endless)]
        await asyncio.sleep(0)
        await asyncio.to_thread(int)
        other = await verdict("other", RegexJudge(), "b{30000}", "b" * 30_000, version)
        unfinished = sum(task.cancel() for task in slow)
        await asyncio.gather(*slow, return_exceptions=True)
        return other.passed, unfinished > 15

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        assert runner.run(race()) == (True, True)


def test_a_pattern_that_runs_out_of_its_moment_in_place_still_gets_its_verdict(monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS_IN_PLACE", 1e-9)
    assert of_reply(RegexJudge(), "(a|aa)+$|!", "a" * 20 + "!").passed


def test_large_patterns_are_neither_compiled_in_full_nor_kept_by_the_server():
    large = [f"a{{{60_000 + number}}}" for number in range(5)]
    tracemalloc.start()
    try:
        assert [patterns.pattern_fault(pattern) for pattern in large] == [None] * 5
        assert not any(of_reply(RegexJudge(), pattern, "aaa").passed for pattern in large)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("judge", "expected", "litter", "ending"),
    [
        (NumericJudge(), "7", "\\boxed{", "\nAnswer: 7"),
        (ChoiceJudge(), "B", "the answer is (", "\nAnswer: B"),
        (JsonJudge(), "[7]", "{name} ", "[7]"),
    ],
    ids=["numeric", "choice", "json"],
)
async def test_a_reply_of_four_megabytes_is_judged(judge, expected, litter, ending):
    assert (await verdict("long", judge, expected, litter * (3_999_000 // len(litter)) + ending)).passed


async def test_cancelling_ends_the_side_process():
    process = psutil.Process(await aside("cancelled", os.getpid))
    waiting = asyncio.create_task(aside("cancelled", time.sleep, 60))
    await asyncio.sleep(0)
    waiting.cancel()
    await asyncio.gather(waiting, return_exceptions=True)
    assert not process.is_running()


@pytest.mark.parametrize(
    ("work", "message"),
    [
        ((signal.raise_signal, signal.SIGPROF), "CPU time"),
        ((bytearray, 3 * 2**30), "memory"),
        ((os._exit, 3), "exit code 3"),
    ],
)
async def test_work_past_a_limit_has_no_verdict_and_the_next_is_unharmed(work, message):
    with pytest.raises(InvalidJudgment, match=message):
        await aside("limits", *work)
    assert await aside("limits", len, "four") == 4
