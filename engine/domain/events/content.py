"""The shapes of blobs that have no home elsewhere."""

from msgspec import Struct

from runstone.engine.domain.generation import Reply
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


class SubmissionLink(Struct, frozen=True):
    url: str
    title: str
    toolchain: str | None
