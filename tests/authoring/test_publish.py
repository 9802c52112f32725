"""A folder is tried on its own answers before it is published."""

import asyncio

import pytest
from structlog.testing import capture_logs

from tests.authoring.folders import MANIFEST, lines, write

SANDBOX = '[blueprint]\nsandbox_type = "python"\n'
CHECK = MANIFEST.replace("exact", "check") + SANDBOX
CHECKER = MANIFEST.replace('"exact"', '"checker"\nprogram = "checker.py"')
TWICE = {
    "challenge.toml": f'solution = "solution.py"\n{CHECK}',
    "cases.jsonl": lines({"id": "a", "prompt": "Write twice(n).", "check": "assert twice(2) == 4"}),
    "solution.py": "def twice(n):\n    return n + n  # kept at home\n",
}


def case(**fields):
    return lines({"id": "a", "prompt": "Well?"} | fields)


@pytest.fixture
async def api(deploy):
    return (await deploy(worker=False)).operator


@pytest.fixture
def publish(api, challenge, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNSTONE_URL", api.url)
    monkeypatch.setenv("RUNSTONE_API_KEY", api.key)
    monkeypatch.setenv("RUNSTONE_HOME", str(tmp_path))
    # The server shares this process, and its log would mix with what the command prints.
    with capture_logs():
        yield lambda files, *flags: asyncio.to_thread(challenge, "publish", write(tmp_path, files), *flags)


async def test_a_version_is_unchecked_until_the_command_has_tried_it(api, publish):
    code, printed = await publish(TWICE | {"runstone.toml": "[sandbox]\nenabled = false"})
    assert (code, "marked unchecked: trying it needs a sandbox" in printed) == (0, True)
    before = await api.get("/api/challenges/quiz")

    code, after = await publish({"runstone.toml": ""}, "--json")
    assert (code, before["checked"], after["checked"]) == (0, False, True)
    assert (after["version"], after["digest"]) == (1, before["digest"])
    assert (await publish({}, "--no-run", "--json"))[1]["checked"]
    assert "kept at home" not in (await api.call("GET", "/api/challenges/quiz/cases")).text

    by_api = {"slug": "quiz", "title": "Quiz", "judge": {"type": "exact"}}
    newer = await api.publish(by_api | {"cases": [{"id": "a", "prompt": "a", "expected": "b"}]})
    assert (newer["version"], newer["checked"]) == (2, False)
    assert (await api.get("/api/challenges/quiz", version=1))["checked"]


async def test_a_challenge_that_fails_its_own_answers_is_not_published(api, publish):
    lacking = "import no_such_package\n"
    folders = [
        (TWICE | {"solution.py": "def twice(n):\n    return n\n"}, "row 1: the solution fails 'a'"),
        (
            {"challenge.toml": CHECK, "cases.jsonl": case(check=lacking)},
            "no_such_package, which the sandbox lacks",
        ),
        (
            {"challenge.toml": CHECKER, "checker.py": lacking, "cases.jsonl": case()},
            "which the sandbox lacks",
        ),
        (
            {"challenge.toml": MANIFEST, "cases.jsonl": case(expected="<think>a</think>b")},
            "expected answer fails",
        ),
    ]
    for files, cause in folders:
        code, printed = await publish(files)
        assert (code, cause in printed) == (1, True), printed
    assert await api.items("/api/challenges") == []


async def test_what_could_not_be_tried_is_published_unchecked(publish):
    optional = "try:\n    import no_such_package\nexcept ImportError:\n    pass\nassert twice(1) == 2"
    folders = [
        {"challenge.toml": CHECK, "cases.jsonl": case(check=optional)},
        {"challenge.toml": MANIFEST + "extract = 'is (.*)'", "cases.jsonl": case(expected="b")},
        {"challenge.toml": CHECKER, "checker.py": "raise SystemExit(43)", "cases.jsonl": case(expected="12")},
    ]
    for files in folders:
        code, published = await publish(files, "--json")
        assert (code, published["checked"], published["unchecked_because"]) == (
            0,
            False,
            "1 case has no solution",
        )
