"""What `--harness` and a suite's file take a name to mean."""

import asyncio

import pytest

from runstone.cli.harness_option import harness_from
from runstone.cli.suite_file import suite_run_from, with_harnesses_published
from runstone.engine.errors import InvalidInput


def write_harness(folder, command):
    folder.mkdir(exist_ok=True)
    (folder / "harness.toml").write_text(f'name = "{folder.name}"\ncommand = "{command}"')


async def test_a_name_is_refused_only_where_a_folder_and_a_published_harness_differ(deployment, tmp_path):
    def check(client):
        write_harness(tmp_path / "mine", "first")
        assert [harness_from(client, "mine", tmp_path) for _ in range(2)] == ["mine@1", "mine@1"]

        write_harness(tmp_path / "mine", "second")
        with pytest.raises(InvalidInput, match=r"\./mine for the folder, or mine@1 for"):
            harness_from(client, "mine", tmp_path)
        assert [harness_from(client, each, tmp_path) for each in ("mine@1", "./mine")] == ["mine@1", "mine@2"]

    with deployment.operator.client() as client:
        await asyncio.to_thread(check, client)


async def test_a_baseline_flag_names_a_harness_as_the_suite_s_file_does(deployment, tmp_path):
    write_harness(tmp_path / "old", "true")
    (tmp_path / "s.toml").write_text('challenges = ["c"]\nmodels = ["m"]\nharnesses = ["./old", "new@2"]')
    sources = [str(tmp_path / "s.toml")]
    asked = suite_run_from(sources, {"baseline": "./old"})

    with deployment.operator.client() as client:
        asked = await asyncio.to_thread(with_harnesses_published, client, asked, sources, ())

    assert (asked.harnesses, asked.baseline) == (("old@1", "new@2"), "old@1")
