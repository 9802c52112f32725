"""Checks that a rejudging or a regrade is of the run that it names, and copied its answers faithfully."""

from runstone.engine.audit.findings import Findings
from runstone.engine.audit.library import opened
from runstone.engine.audit.outlook import Outlook
from runstone.engine.audit.records import EventLine
from runstone.engine.audit.shelf import Shelf
from runstone.engine.domain.digests import digest_of
from runstone.engine.domain.events import EpisodeSpec, ModelResponded
from runstone.engine.domain.events.content import Exchange

# In place of an answer's hash, where the export lacks its content.
_WITHHELD = "withheld"


class Copies:
    """Keeps answers by their hashes, and only those of episodes that are copies or are copied."""

    def __init__(self, outlook: Outlook, findings: Findings) -> None:
        self._outlook, self._findings = outlook, findings
        self._originals: Shelf[str, EpisodeSpec] = Shelf(1_000)
        self._is_checked: Shelf[str, bool] = Shelf()
        # By episode and draw.
        self._hashes: Shelf[str, str] = Shelf()
        # By episode and hash.
        self._counts: Shelf[str, int] = Shelf()

    def note_creation(self, line: EventLine, spec: EpisodeSpec) -> EpisodeSpec | None:
        """Returns its original's, if it has one."""
        original = self._originals.peek(spec.rejudges) if spec.rejudges else None
        if original and _asked(original, spec) == _asked(spec, spec):
            self._is_checked[line.stream] = True
        elif spec.rejudges:
            message = "It claims another run than that of the episode whose answers it copies."
            self._findings.mismatch(line.stream, line.position, message)
        if self._outlook.is_rejudged(line.stream):
            self._originals[line.stream] = spec
        return original

    def note_sealed_answer(self, line: EventLine) -> None:
        if self._outlook.is_rejudged(line.stream):
            self._count(f"{line.stream} {_WITHHELD}")

    def note_answer(self, line: EventLine, answer: ModelResponded, spec: EpisodeSpec) -> None:
        exchange = opened(bytes(line.content), Exchange) if line.content else None
        is_original = self._outlook.is_rejudged(line.stream)
        if not (is_original or spec.rejudges):
            return
        own = _hash(answer, exchange) if exchange else _WITHHELD
        times = self._count(f"{line.stream} {own}") if is_original or spec.regrade else 0
        if is_original:
            self._hashes[f"{line.stream} {answer.draw}"] = own
        if not self._is_checked.get(line.stream):
            return
        if spec.regrade:
            is_faithful = self._stands_anywhere(line.stream, spec.rejudges, own, times)
        else:
            given = self._hashes.peek(f"{spec.rejudges} {answer.draw}")
            is_faithful = given is not None and (own == given or _WITHHELD in (own, given))
        if not is_faithful:
            message = f"Draw {answer.draw}: this is not an answer that {spec.rejudges} gave."
            self._findings.mismatch(line.stream, line.position, message)

    def _stands_anywhere(self, episode: str, original: str | None, own: str, times: int) -> bool:
        """A regrade's tasks may be in another order, so each answer may be copied once, to any draw."""
        if own == _WITHHELD or times <= (self._counts.peek(f"{original} {own}") or 0):
            return True
        # It could be one that the export withholds: its case may since have been made public.
        return self._count(f"{episode} unmatched") <= (self._counts.peek(f"{original} {_WITHHELD}") or 0)

    def _count(self, key: str) -> int:
        count = self._counts[key] = (self._counts.peek(key) or 0) + 1
        return count


def _asked(spec: EpisodeSpec, copy: EpisodeSpec) -> tuple[object, ...]:
    """What a rejudging keeps of its original. A regrade keeps its owner, and may change its version."""
    kept = (spec.challenge.id, spec.owner) if copy.regrade else spec.challenge
    size = spec.subset and (spec.subset.public_cases, spec.subset.private_cases)
    return kept, size, spec.runner, spec.model, spec.settings, spec.skill, spec.harness, spec.repeats


def _hash(answer: ModelResponded, exchange: Exchange) -> str:
    reply, work = exchange.reply, answer.trial and answer.trial.worked_in
    asked = exchange.earlier_turns, exchange.prompt
    return digest_of((asked, reply.text, reply.tool_calls, reply.usage.finish_reason, work))
