"""Running a task's tests, and reading their reward."""

import time
from collections.abc import Sequence
from typing import assert_never

from msgspec.structs import replace

from runstone.sandbox.workspace.archives import emptied, folder, placed_in
from runstone.sandbox.workspace.files import Files
from runstone.sandbox.workspace.output import Excerpt
from runstone.sandbox.workspace.results import Grading, WorkspaceLost
from runstone.sandbox.workspace.reward import MAX_REWARD_BYTES, REWARD_FILES, read_reward
from runstone.sandbox.workspace.setting_up import Place
from runstone.sandbox.workspace.shell import MAX_OUTPUT_BYTES, NoShell, Shell
from runstone.sandbox.workspace.task import REWARD_FOLDER, TESTS_FOLDER, TaskFile, TaskTests

SHOWN_TEST_BYTES = 64_000

_SCRIPT = f"{TESTS_FOLDER}/test.sh"
# An image that brings its own tests may not have made them executable.
_RUNNING = f'if [ -x {_SCRIPT} ]; then {_SCRIPT}; else "$0" {_SCRIPT}; fi'
_READING_SECONDS = 30
# Builtins alone. It prints the first reward file's name and then its content.
_READING = f"""for name in {" ".join(REWARD_FILES)}; do
  file={REWARD_FOLDER}/$name
  [ -e $file ] || continue
  echo $name
  [ -f $file ] && while IFS= read -r line || [ -n "$line" ]; do printf '%s\\n' "$line"; done <$file
  break
done"""


def files_for(tests: TaskTests) -> list[TaskFile]:
    """They first empty the tests' and the reward's folders, whatever has been put in their place."""
    clearing = [folder("/logs", 0o777), *emptied(folder(REWARD_FOLDER, 0o777))]
    if not tests.files:
        return clearing
    # The tests may run as any user.
    files = (
        replace(file, mode=file.mode | (0o555 if file.kind == "folder" or file.path == "test.sh" else 0o444))
        for file in tests.files
    )
    return [*clearing, *emptied(folder(TESTS_FOLDER)), *placed_in(TESTS_FOLDER, files)]


async def set_up_verifier(
    verifier: Place, user: str | None, gone: Sequence[str], last: Sequence[TaskFile]
) -> None:
    """Its services start on the task's own files. Then `gone` are deleted, and the `last` files put in."""
    first, files = await verifier.first_files(user), Files(verifier.container)
    if gone or verifier.facts.entrypoint or verifier.container.setup.healthcheck:
        await files.write(first)
        await verifier.start_services()
        await files.delete(gone)
        first = []
    await files.write([*first, *last])
    await files.close()


async def run_tests(place: Place, tests: TaskTests, *, crowded: bool) -> Grading:
    """A container that the tests bring down is not lost, or the agent's code could have them run again."""
    container, output, started = place.container, Excerpt(SHOWN_TEST_BYTES), time.monotonic()
    overruns = container.times_over_storage
    try:
        shell = await Shell.start(container, place.user(tests.user), crowded=crowded)
    except NoShell as error:
        return Grading(None, "tests_not_run", f"No shell starts for the tests. {error}".strip())
    # Where the agent has deleted the workdir, it is for the tests to find that wrong.
    await shell.enter(place.workdir, tests.variables)
    seconds = min(tests.seconds, container.engine.settings.max_seconds)
    try:
        ending = await shell.run(_RUNNING, output.add, seconds)
        ran = Grading(
            None, output=output.text(), exit_code=ending.exit_code, seconds=time.monotonic() - started
        )
        await shell.close()
        await container.stop_processes()
        match ending.status:
            case "completed":
                return await _with_reward(place, ran)
            case "timeout":
                message = f"The tests were still running after {seconds:g} s."
                return replace(ran, problem="timeout", message=message)
            case "output_limit":
                cause = f"they printed over {MAX_OUTPUT_BYTES // 2**20} MB"
            case "shell_ended":
                cause = "their shell was ended"
            case _:
                assert_never(ending.status)
    except WorkspaceLost:
        if container.times_over_storage == overruns and not await container.failed_from_within():
            raise
        ran = Grading(None, output=output.text(), seconds=time.monotonic() - started)
        cause = "their container ended, or no longer answered"
    if container.times_over_storage > overruns:
        cause = f"files took over {container.resources.storage_mb:,} MB"
    return replace(ran, problem="missing", message=f"The tests did not finish: {cause}.")


async def _with_reward(place: Place, ran: Grading) -> Grading:
    printed = bytearray()
    try:
        shell = await Shell.start(place.container)
    except NoShell:
        return replace(ran, problem="unreadable", message="No shell starts to read the reward.")
    ending = await shell.run(_READING, printed.extend, _READING_SECONDS, limit=MAX_REWARD_BYTES)
    name, _, content = bytes(printed).partition(b"\n")
    if ending.status != "completed":
        return replace(ran, problem="unreadable", message=f"The reward is over {MAX_REWARD_BYTES:,} bytes.")
    if not name:
        message = f"The tests ended with exit code {ran.exit_code}, and wrote no reward in {REWARD_FOLDER}."
        return replace(ran, problem="missing", message=message)
    try:
        reward, rewards = read_reward(name.decode(errors="replace"), content)
    except ValueError as error:
        return replace(ran, problem="unreadable", message=f"The tests' {error}.")
    return replace(ran, reward=reward, rewards=rewards)
