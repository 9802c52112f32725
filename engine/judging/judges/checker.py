"""`checker`: the owner's program accepts the output or, with no sandbox type, the reply."""

import re
from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from runstone.engine.domain.case import Blueprint
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import (
    Candidate,
    InvalidJudgment,
    accepted,
    last_line,
    rejected,
    shortened,
)
from runstone.engine.judging.faults import python_faults
from runstone.engine.judging.instruments import Instruments
from runstone.engine.judging.judges.base import BaseJudge, Evidence
from runstone.sandbox.python.profile import MAX_STDOUT_BYTES, STDERR_TAIL_BYTES, Execution, Outcome

# 42 and 43 are the codes of ICPC output validators.
_ACCEPTS = (0, 42)
_REJECTS = 43
_REASON_CHARACTERS = 2_000
_TRACEBACK = rb'(?m)Traceback \(most recent call last\):|^  File ".*", line [0-9]|^SyntaxError'


class CheckerJudge(BaseJudge, frozen=True, tag="checker"):
    """`program` is Python source. It is private: readers other than the owner get it empty."""

    program: str

    version: ClassVar[int] = 2
    private_option: ClassVar[str | None] = "program"
    runs_code: ClassVar[bool] = True

    @property
    def own_program(self) -> str:
        return self.program

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        yield from python_faults("judge.program", self.program)

    async def verdict(self, evidence: Evidence, instruments: Instruments) -> Verdict:
        case, candidate, outcome = evidence.case, evidence.candidate, evidence.outcome
        output = outcome.stdout if outcome else candidate.text.lstrip("\n").encode()
        if not outcome and not output.strip():
            return rejected(candidate, "The reply is empty.", "no_answer")
        files = (
            ("input.txt", (case.input or "").encode()),
            ("expected.txt", (case.expected or "").encode()),
            ("output.txt", output),
        )
        seconds, limit = (
            evidence.blueprint.timeout_seconds,
            max(evidence.blueprint.max_io_bytes, MAX_STDOUT_BYTES),
        )
        execution = Execution(self.program.encode(), b"", seconds, files=files, max_io_bytes=limit)
        verdict = _meaning_of(await instruments.run_checker(execution), candidate)
        return replace(verdict, extracted=output.decode(errors="replace"), rule="whole_reply")


def _meaning_of(ending: Outcome, candidate: Candidate) -> Verdict:
    if ending.status in ("timeout", "output_limit"):
        raise InvalidJudgment(f"The checker ended with the status {ending.status}.")
    if ending.out_of_memory:
        raise InvalidJudgment("The checker ran out of memory.")
    said = (ending.stdout.strip() or ending.stderr.strip()).decode(errors="replace")
    reason = shortened(said, _REASON_CHARACTERS)
    if ending.exit_code in _ACCEPTS:
        return accepted(reason)
    if ending.exit_code == _REJECTS or (ending.exit_code == 1 and not _may_have_crashed(ending.stderr)):
        return rejected(candidate, reason or "The checker rejected the output.")
    raise InvalidJudgment(
        f"The checker crashed (exit code {ending.exit_code}) instead of accepting with 0 or rejecting "
        f"with sys.exit(1). {last_line(ending.stderr)}".rstrip()
    )


def _may_have_crashed(stderr: bytes) -> bool:
    """Python also exits with 1 on an uncaught exception, whose traceback a long stderr may have lost."""
    return len(stderr) >= STDERR_TAIL_BYTES or re.search(_TRACEBACK, stderr) is not None
