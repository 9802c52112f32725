"""A shell in a container, which runs one script after another."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from shlex import quote
from typing import Literal, NamedTuple

from aiodocker.execs import Exec

from runstone.sandbox.workspace.archives import TooMuch
from runstone.sandbox.workspace.channel import Marker, ProcessPipe, Sink
from runstone.sandbox.workspace.container import WorkspaceContainer
from runstone.sandbox.workspace.engine import or_lost
from runstone.sandbox.workspace.output import Excerpt
from runstone.sandbox.workspace.results import WorkspaceLost

MAX_OUTPUT_BYTES = 64 * 2**20

# So little that it always fits in a pipe, where the keeper can never be left waiting to write it.
_CHUNK_CHARACTERS = 8_000
_STARTING_SECONDS = 30
_FIRST_LOOK_SECONDS = 0.2
_LAST_WORDS_SECONDS = 0.1
_NEW_PIPE = {True: "exec 7<> <(:)", False: "exec 6<<E\nE\nexec 7<>/proc/self/fd/6 6<&-"}


def is_root(user: str) -> bool:
    return user in ("", "0", "0:0", "root", "root:root")


class NoShell(Exception):
    """It did not start."""


class CommandEnding(NamedTuple):
    status: Literal["completed", "timeout", "output_limit", "shell_ended"]
    exit_code: int | None = None


class Shell:
    """A script's stdin is empty, and its redirections last only as long as it does."""

    def __init__(
        self, container: WorkspaceContainer, channel: ProcessPipe, process: Exec | None, pid: int
    ) -> None:
        self._container, self._channel, self._process = container, channel, process
        self.pid = pid
        self.uid = self.gid = 0
        self.is_bash = container.shell_program.endswith("bash")
        # Where a script's output goes. Only bash has descriptors so high that no script uses them.
        self._out = 97 if self.is_bash else 9

    @classmethod
    async def start(cls, container: WorkspaceContainer, user: str = "", *, crowded: bool = False) -> "Shell":
        """The keeper starts one ten times as fast as the engine, but only as root, and one at a time.

        `crowded` says that an agent's processes may be running. They could leave the keeper unable to fork.
        """
        program = container.shell_program
        if is_root(user) and not crowded:
            async with or_lost():
                channel = await container.attach(stdout="1")
            starting = f"{quote(program)} -s <&7 >&8 2>&8 7>&- 8>&- & echo $!"
            pid = await container.ask(f"{_NEW_PIPE[program.endswith('bash')]}\n{starting}")
            shell = cls(container, channel, None, int(pid) if pid.strip().isdecimal() else 0)
        else:
            async with or_lost():
                process = await container.docker.exec([program, "-s"], stdin=True, user=user or "0")
                shell = cls(container, await container.connect(process.start(detach=False)), process, 0)
        await shell._greet()
        return shell

    async def _greet(self) -> None:
        said = Excerpt(1000)
        # At the memory cap, the kernel must choose any process before the keeper.
        await self._send(f"exec {self._out}>&1 2<>/dev/null 1>&2; echo 1000 >/proc/self/oom_score_adj\n")
        ids = "while read -r n i _; do case $n in [UG]id:) echo $i;; esac; done </proc/$$/status; unset n i"
        ending = await self.run(
            f"echo; echo $$; {ids if self._process else 'echo 0 0'}", said.add, _STARTING_SECONDS
        )
        numbers = said.text().split()[-3:]
        if ending.status != "completed" or len(numbers) < 3 or not all(map(str.isdecimal, numbers)):
            await self.close()
            raise NoShell(said.text().strip())
        self.pid, self.uid, self.gid = map(int, numbers)

    async def enter(self, folder: str, variables: Mapping[str, str] = {}) -> bool:
        exports = "".join(f"export {quote(f'{name}={value}')}\n" for name, value in variables.items())
        return (await self.run(f"{exports}cd {quote(folder)}", len, _STARTING_SECONDS)).exit_code == 0

    async def run(
        self, script: str, sink: Sink, seconds: float, *, limit: int = MAX_OUTPUT_BYTES, afterwards: str = ""
    ) -> CommandEnding:
        """Unless it has completed, the script may still be running, and the shell is of no more use."""

        def counted(data: bytes) -> None:
            nonlocal limit
            sink(data)
            if (limit := limit - len(data)) < 0:
                raise TooMuch

        deadline, out = time.monotonic() + seconds, self._out
        chunks = [script[at : at + _CHUNK_CHARACTERS] for at in range(0, len(script) or 1, _CHUNK_CHARACTERS)]
        evaluating = f'\\command eval "$__runstone" 0<&2 1>&{out} 2>&{out} {out}>&-\n'
        try:
            for number, chunk in enumerate(chunks, 1):
                marker, last = Marker(), number == len(chunks)
                await self._send(
                    f"__runstone={'${__runstone}' * (number > 1)}{quote(chunk)}\n{evaluating * last}"
                    f"\\command printf '%s%s%03d;' {marker.words} \"$?\" >&{out}\n"
                    + f"\\set +e; \\unset __runstone; {afterwards}\n"
                    * last
                )
                if (ending := await self._wait_for(marker, counted, deadline)).status != "completed":
                    self._channel.flush(sink)
                    break
        except TooMuch:
            return CommandEnding("output_limit")
        except WorkspaceLost:
            self._channel.flush(sink)
            raise
        return ending

    async def _send(self, script: str) -> None:
        if self._process:
            await self._channel.send(script)
        else:
            await self._container.tell(f"printf %s {quote(script)} >&7")

    async def _wait_for(self, marker: Marker, sink: Sink, deadline: float) -> CommandEnding:
        """A shell's end may not close its output, which its background processes still hold."""
        pause, seen, code = _FIRST_LOOK_SECONDS, False, Excerpt(16)
        while (left := deadline - time.monotonic()) > 0:
            closed = False
            with suppress(TimeoutError):
                async with asyncio.timeout(min(pause, left)):
                    seen = seen or await self._channel.read_until(marker.printed, sink)
                    if seen and await self._channel.read_until(b";", code.add):
                        return CommandEnding(
                            "completed", int(code.text()) if code.text().isdecimal() else None
                        )
                    closed = True
            if not await self._is_alive() or closed:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LAST_WORDS_SECONDS):
                        await self._channel.read_until(marker.printed, sink)
                return CommandEnding("shell_ended", await self._exit_code())
            pause = min(2 * pause, 1.0)
        return CommandEnding("timeout")

    async def _is_alive(self) -> bool:
        status = await self._container.ask(f'read -r line </proc/{self.pid or 1}/stat && echo "$line"')
        return status.rpartition(") ")[2][:1] not in ("", "Z")

    async def _exit_code(self) -> int | None:
        if self._process:
            async with or_lost():
                # The engine waits up to two seconds for others to let go of the shell's output.
                for _ in range(25):
                    if (code := (await self._process.inspect())["ExitCode"]) is not None:
                        return int(code)
                    await asyncio.sleep(0.1)
            return None
        answer = (
            await self._container.ask(f"kill -9 {self.pid}; wait {self.pid}; echo $?") if self.pid else ""
        )
        return int(answer) if answer.strip().isdecimal() else None

    async def discard_output(self) -> None:
        """Until it is cancelled, so that processes which outlast the agent can go on writing."""
        await self._channel.read_until(Marker().printed, len)

    async def close(self) -> None:
        """What it has started goes on."""
        if self.pid > 1:
            await self._container.tell(f"kill -9 {self.pid}")
            self.pid = 0
        await self._channel.close()
