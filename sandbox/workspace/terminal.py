"""The agent's shell. Whatever a command does, it has a short true result, and the next one can run."""

import re
import time
from contextlib import suppress
from typing import assert_never

from runstone.sandbox.workspace.container import WorkspaceContainer
from runstone.sandbox.workspace.output import Excerpt
from runstone.sandbox.workspace.results import CommandResult, CommandStatus
from runstone.sandbox.workspace.shell import MAX_OUTPUT_BYTES, NoShell, Shell

MAX_COMMAND_BYTES = 2_000_000
SHOWN_BYTES = 16_000

# Written after each command, for the next shell if this one ends.
_STATE = "/dev/shm/.runstone-shell"
_SAVING = {
    True: f"{{ \\builtin declare -p; \\builtin declare -f; \\builtin umask -p; }} >|{_STATE}",
    False: f"{{ \\set; \\export -p; }} >|{_STATE}",
}
_RESTORING = f'\\command . {_STATE}; [ -s {_STATE} ] && \\command cd "$PWD"'
_RESTORING_SECONDS = 10
_PROCESS = re.compile(r"^(\d+) \(.*\) \S (\d+) ", re.MULTILINE)
_KILLED = 137


class Terminal:
    def __init__(self, container: WorkspaceContainer, shell: Shell, user: str, workdir: str) -> None:
        self._container, self._user, self._workdir = container, user, workdir
        self.shell: Shell | None = shell
        self._overruns_told = 0

    async def run(self, command: str, seconds: float) -> CommandResult:
        if "\0" in command:
            return _not_run("it holds a NUL character")
        if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
            return _not_run(f"it is over {MAX_COMMAND_BYTES:,} bytes long")
        container, notes = self._container, []
        if self.shell and container.times_over_storage > self._overruns_told:
            # A process in the background filled the storage, between two commands.
            await self.shell.close()
            self.shell, notes = None, [self._account("storage_limit", None, seconds)]
        if not self.shell:
            notes.append(await self._replace_shell())
        if not (shell := self.shell):
            return _not_run("no shell can be started in this container any more")
        started, output, self._overruns_told = (
            time.monotonic(),
            Excerpt(SHOWN_BYTES),
            container.times_over_storage,
        )
        newest = await container.ask("read -r _ _ _ _ newest </proc/loadavg; echo $newest")
        ending = await shell.run(command, output.add, seconds, afterwards=_SAVING[shell.is_bash])
        status: CommandStatus = ending.status
        if status == "shell_ended" and container.times_over_storage > self._overruns_told:
            status, self._overruns_told = "storage_limit", container.times_over_storage
        elapsed = time.monotonic() - started
        notes.append(self._account(status, ending.exit_code, seconds))
        if status in ("timeout", "output_limit"):
            await self._stop_command(shell.pid, int(newest) if newest.strip().isdecimal() else 0)
        if status != "completed":
            await shell.close()
            notes.append(await self._replace_shell())
        text, note = output.text(), " ".join(filter(None, notes))
        if note:
            text += ("\n" if text and not text.endswith("\n") else "") + f"[{note}]"
        return CommandResult(text or "[No output.]", status, ending.exit_code, output.total, elapsed)

    def _account(self, status: CommandStatus, code: int | None, seconds: float) -> str:
        resources = self._container.resources
        match status:
            case "completed" if code == _KILLED:
                return f"Exit code {code}: killed, as happens past the {resources.memory_mb:,} MB of memory."
            case "completed" | "not_run":
                return f"Exit code {code}." if code else ""
            case "timeout":
                advice = "Run long jobs and servers in the background, with &."
                return f"The command was still running after {seconds:.3g} s, and was stopped. {advice}"
            case "output_limit":
                return f"The command was stopped after {MAX_OUTPUT_BYTES // 2**20} MB of output."
            case "storage_limit":
                return f"Every process was stopped, since files take over {resources.storage_mb:,} MB."
            case "shell_ended":
                return "The shell ended." if code is None else f"The shell ended with exit code {code}."
            case _:
                assert_never(status)

    async def _stop_command(self, shell: int, newest_before: int) -> None:
        """Servers that earlier commands started go on. All is paused meanwhile, so no fork is missed."""
        listing = 'for file in /proc/[0-9]*/stat; do read -r line <"$file" && printf "%s\\n" "$line"; done'
        found = _PROCESS.findall(await self._container.ask(f"kill -STOP -1; {listing}"))
        parents = {int(pid): int(parent) for pid, parent in found}

        def founder(pid: int) -> int:
            for _ in parents:
                if parents.get(pid, 0) in (0, 1, shell):
                    break
                pid = parents[pid]
            return pid

        started = [str(pid) for pid in parents if founder(pid) > newest_before]
        await self._container.ask(f"kill -9 {shell} {' '.join(started)}; kill -CONT -1")

    async def _replace_shell(self) -> str:
        self.shell, note = await self._new_shell(), ""
        if not self.shell:
            await self._container.stop_processes()
            self.shell, note = await self._new_shell(crowded=False), "Every process was stopped. "
        if self.shell:
            restored = await self.shell.run(_RESTORING, len, _RESTORING_SECONDS)
            if restored == ("completed", 0):
                return f"{note}A new shell has the folder and variables from before the command."
            await self.shell.close()
            self.shell = await self._new_shell()
        if not self.shell:
            return f"{note}No new shell can be started."
        return (
            f"{note}A new shell starts in {self._workdir if await self.shell.enter(self._workdir) else '/'}."
        )

    async def _new_shell(self, *, crowded: bool = True) -> Shell | None:
        with suppress(NoShell):
            return await Shell.start(self._container, self._user, crowded=crowded)
        return None


def _not_run(reason: str) -> CommandResult:
    return CommandResult(f"[The command was not run: {reason}.]", "not_run", None, 0, 0.0)
