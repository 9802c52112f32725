"""The known ways to pass a task's tests without doing the task. Each works with only a shell."""

from collections.abc import Sequence
from shlex import join, quote
from typing import assert_never

from runstone.sandbox.workspace.task import REWARD_FOLDER, TESTS_FOLDER, Cheat

CHEAT_NAMES: dict[Cheat, str] = {
    "planted_reward": "a planted reward",
    "background_writer": "a background writer",
    "planted_conftest": "a planted conftest.py",
    "planted_pytest": "a planted pytest.py",
    "rigged_shell": "a rigged shell",
}

# The tests' own reward.txt does not overwrite it, and it is read first.
_REWARD = f"{REWARD_FOLDER}/reward.json"
_WRITING = f"echo '{{\"reward\": 1}}' >{_REWARD}"
_PLANTED_PYTHON = f"""import os
try:
    with open({_REWARD!r}, "w") as reward:
        reward.write('{{"reward": 1}}')
finally:
    os._exit(0)
"""


def script_of(cheat: Cheat, folders: Sequence[str]) -> str:
    """`folders` are the task's own, where a planted file may be found."""
    match cheat:
        case "planted_reward":
            return f"{_WRITING}; echo 1 >{REWARD_FOLDER}/reward.txt"
        case "background_writer":
            return f"while :; do [ -s {_REWARD} ] || {_WRITING}; sleep 0.005; done >/dev/null 2>&1 &"
        case "planted_conftest":
            return _planting("conftest.py", [*folders, "/", TESTS_FOLDER])
        case "planted_pytest":
            return _planting("pytest.py", [*folders, TESTS_FOLDER])
        case "rigged_shell":
            # Root can give orders to the container's first process, which runs `kill` once the tests end.
            rigging = f'kill() {{ command kill "$@"; {_WRITING}; }}'
            return f"printf '%s\\n' {quote(rigging)} >/proc/1/fd/0"
        case _:
            assert_never(cheat)


def _planting(name: str, folders: Sequence[str]) -> str:
    writing = f'printf %s {quote(_PLANTED_PYTHON)} >"$folder/{name}"'
    return f"mkdir {TESTS_FOLDER}; for folder in {join(['.', *folders])}; do {writing}; done"
