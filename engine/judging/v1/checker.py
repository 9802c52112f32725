"""The `checker` judge: what the owner's program is given, and what its ending means."""

import re

from msgspec import Struct

from runstone.engine.domain.challenge import Case
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import Candidate, InvalidJudgment
from runstone.engine.judging.judges import CheckerJudge
from runstone.engine.judging.v1.limits import STDERR_TAIL_BYTES
from runstone.engine.judging.v1.verdicts import accepted, last_line, rejected, shortened
from runstone.sandbox.python.profile import Execution, Outcome

# 42 and 43 are the codes of ICPC output validators.
_ACCEPTS = (0, 42)
_REJECTS = 43
_REASON_CHARACTERS = 2_000
_TRACEBACK = re.compile(rb'Traceback \(most recent call last\):|^  File ".*", line [0-9]|^SyntaxError', re.M)


class AskChecker(Struct, frozen=True):
    """Run this in a sandbox and give its outcome to `checker_verdict`."""

    execution: Execution


def ask_checker(judge: CheckerJudge, case: Case, output: bytes, timeout_seconds: int) -> AskChecker:
    files = (
        ("input.txt", (case.input or "").encode()),
        ("expected.txt", (case.expected or "").encode()),
        ("output.txt", output),
    )
    return AskChecker(Execution(judge.program.encode(), b"", timeout_seconds, files=files, verifier="1"))


def checker_verdict(candidate: Candidate, checker_outcome: Outcome) -> Verdict:
    outcome = checker_outcome
    if outcome.status in ("timeout", "output_limit"):
        raise InvalidJudgment(f"The checker ended with the status {outcome.status}.")
    said = (outcome.stdout.strip() or outcome.stderr.strip()).decode(errors="replace")
    reason = shortened(said, _REASON_CHARACTERS)
    if outcome.exit_code in _ACCEPTS:
        return accepted(reason)
    if outcome.exit_code == _REJECTS or (outcome.exit_code == 1 and not _may_have_crashed(outcome.stderr)):
        return rejected(candidate, reason or "The checker rejected the output.")
    raise InvalidJudgment(
        f"The checker crashed (exit code {outcome.exit_code}) instead of accepting with 0 or rejecting "
        f"with sys.exit(1). {last_line(outcome.stderr)}".rstrip()
    )


def _may_have_crashed(stderr: bytes) -> bool:
    """Python also exits with 1 on an uncaught exception, whose traceback a long stderr may have lost."""
    return len(stderr) >= STDERR_TAIL_BYTES or _TRACEBACK.search(stderr) is not None
