"""An episode's answers by their hashes, to check that a rejudging or a regrade copied them faithfully."""

from collections import Counter

from runstone.engine.audit.library import opened
from runstone.engine.audit.records import EventLine
from runstone.engine.domain.digests import digest_of
from runstone.engine.domain.events import ModelResponded
from runstone.engine.domain.events.content import Exchange


class Answers:
    def __init__(self) -> None:
        self._original: Answers | None = None
        # By draw. None where the export lacks the answer's content.
        self._hashes: dict[int, str | None] = {}
        self._held: Counter[str | None] = Counter()
        self._anywhere = False
        self.sealed = self._unmatched = 0

    def copy(self, original: "Answers", *, anywhere: bool) -> None:
        """A regrade's tasks may be in another order, so its copies may stand `anywhere`, once each."""
        self._original, self._anywhere = original, anywhere

    def is_faithful(self, line: EventLine, answer: ModelResponded) -> bool:
        """Takes note of the answer too."""
        draw = answer.draw
        own = self._hashes[draw] = _hash(answer, bytes(line.content)) if line.content else None
        self._held[own] += 1
        if (original := self._original) is None:
            return True
        if self._anywhere:
            if own is not None and self._held[own] > original._held[own]:
                self._unmatched += 1
                # Each could be one that the export withholds: its case may since have been made public.
                return self._unmatched <= original.sealed + original._held[None]
            return True
        return draw in original._hashes and (own is None or original._hashes[draw] in (own, None))


def _hash(answer: ModelResponded, content: bytes) -> str:
    exchange = opened(content, Exchange)
    reply, work = exchange.reply, answer.trial and answer.trial.worked_in
    asked = exchange.earlier_turns, exchange.prompt
    return digest_of((asked, reply.text, reply.tool_calls, reply.usage.finish_reason, work))
