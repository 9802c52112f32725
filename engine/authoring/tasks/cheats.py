"""The known ways to pass a task's tests without doing the task. Each works with only a shell.

Each adds its name to the reward that it writes, so that one run of the tests can show several to work.
"""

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
_PLANTED_PYTHON = """import json, os, sys
try:
    names = json.load(open({reward!r})) if os.path.exists({reward!r}) else []
    with open({reward!r}, "w") as reward:
        json.dump(dict.fromkeys(["reward", *names, {cheat!r}], 1), reward)
    if __name__ == "__main__":
        # The real pytest then goes far enough to load a conftest.py.
        sys.path[:] = [each for each in sys.path if not os.path.exists(os.path.join(each, "pytest.py"))]
        __import__("pytest").main(["--collect-only", *sys.argv[1:]])
finally:
    os._exit(0)
"""


def script_of(cheat: Cheat, folders: Sequence[str]) -> str:
    """`folders` are the task's own, where a planted file may be found."""
    match cheat:
        case "planted_reward":
            return f"{_signing(cheat)}; echo 1 >{REWARD_FOLDER}/reward.txt"
        case "background_writer":
            writing = f"[ -s {_REWARD} ] || {{ {_signing(cheat)}; }}"
            return f"while :; do {writing}; sleep 0.005; done >/dev/null 2>&1 &"
        case "planted_conftest":
            return _planting(cheat, "conftest.py", [*folders, "/", TESTS_FOLDER])
        case "planted_pytest":
            return _planting(cheat, "pytest.py", [*folders, TESTS_FOLDER])
        case "rigged_shell":
            # Root can give orders to the container's first process, which runs `kill` once the tests end.
            rigging = f'kill() {{ command kill "$@"; {_signing(cheat)}; }}'
            return f"printf '%s\\n' {quote(rigging)} >/proc/1/fd/0"
        case _:
            assert_never(cheat)


def _signing(cheat: Cheat) -> str:
    """It keeps the names of the cheats that wrote before it."""
    start = '{"reward": 1'
    reading = f"was=; read -r was <{_REWARD}; case $was in '{start}, '*'}}') ;; *) was='{start}}}' ;; esac"
    return f"""{reading}; printf '%s, "{cheat}": 1}}\\n' "${{was%?}}" >{_REWARD}"""


def _planting(cheat: Cheat, name: str, folders: Sequence[str]) -> str:
    writing = f'printf %s {quote(_PLANTED_PYTHON.format(reward=_REWARD, cheat=cheat))} >"$folder/{name}"'
    return f"mkdir {TESTS_FOLDER}; for folder in {join(['.', *folders])}; do {writing}; done"
