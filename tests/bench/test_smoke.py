"""The benchmarks still run, and still refuse a wrong result. No figure is judged here."""

import subprocess
import sys
from pathlib import Path

import pytest

from ops.bench import workloads
from ops.bench.bench import Bench
from ops.bench.commands import Failed
from ops.bench.deployment import new_home
from ops.bench.model import loopback_model
from ops.bench.wide.costs import Cost, outgrown


def bench(*arguments):
    command = [sys.executable, "-m", "ops.bench", "--quick", "--no-peers", "--runs=1", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_a_run_ends_in_a_table_that_keeps_its_figures_and_names_what_failed(tmp_path):
    ran = bench("gsm8k", "slow-model", "appends", "--data", tmp_path)

    table = ran.stdout.partition("| --- |")[2]
    assert "| 64 calls of 200 ms |" in table, ran.stderr
    assert "| Durable appends, 16 writers |" in table
    assert "figures are missing:** gsm8k." in table
    assert "--data" in ran.stderr
    assert ran.returncode == 1


def test_an_episode_with_the_wrong_result_gives_no_figure():
    with loopback_model() as model, new_home(model) as home, home.serve() as server:
        server.call("/api/challenges", workloads.quiz("quiz", 2))

        with pytest.raises(Failed, match=r"\('completed', 0\), where \('completed', 2\) is right"):
            home.episode("episode", "start", "quiz", "--model", "lab:copier", passed=2)
        assert model.take_calls() == 2


@pytest.mark.parametrize(
    ("ratio", "target", "result"),
    [
        (2.0, {"at_least": 2}, "| met |"),
        (1.9, {"at_least": 2}, "| **missed** |"),
        (1.9, {"at_most": 2}, "| met |"),
        (2.1, {"at_most": 2}, "| **missed** |"),
    ],
)
def test_a_ratio_is_held_against_its_target(ratio, target, result):
    report = Bench(Path())

    report.compare("Work", ("1 s", "A peer", "2 s"), ratio, **target)

    assert report.markdown().endswith(result)


def test_only_what_grows_faster_than_its_job_is_flagged():
    assert outgrown(Cost(10, 1, stored=10**7), Cost(10, 11, stored=10**8)) == []
    assert outgrown(Cost(10, 1, stored=10**7), Cost(10, 40, stored=10**9)) == ["time", "storage"]
    assert outgrown(Cost(1, 0.001), Cost(1, 0.003, server=10**8)) == ["server memory"]
