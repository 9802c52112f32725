"""The shapes of blobs that have no home elsewhere."""

from collections.abc import Sequence

from msgspec import Struct

from runstone.engine.domain.digests import digest_of
from runstone.engine.domain.generation import Message, Reply
from runstone.engine.domain.verdict import Reward


class Exchange(Struct, frozen=True, omit_defaults=True):
    """One model call. The system message of a task is the episode's skill, which has its own stream.

    Of a trial it holds the last reply's text, and the `reward`.
    The first release kept the rule that found the program here, as `extraction_rule`. Verdicts now hold it.
    """

    prompt: str
    reply: Reply
    system: str | None = None
    extraction_rule: str | None = None
    reward: Reward | None = None
    # A digest of the turns before `prompt`, less the skill. The challenge version holds their text.
    earlier_turns: str | None = None

    @classmethod
    def of(cls, messages: Sequence[Message], reply: Reply) -> "Exchange":
        earlier = [(message.role, message.content) for message in messages[:-1]]
        return cls(messages[-1].content, reply, earlier_turns=digest_of(earlier) if earlier else None)

    def is_to(self, messages: Sequence[Message]) -> bool:
        asked = Exchange.of(messages, self.reply)
        return (self.prompt, self.earlier_turns) == (asked.prompt, asked.earlier_turns)


class SubmissionLink(Struct, frozen=True):
    url: str
    title: str
    toolchain: str | None
