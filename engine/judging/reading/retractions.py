"""What a reply takes back: text that it strikes out, or the last answer that it declared."""

import re
from collections.abc import Callable

from runstone.engine.judging.candidate import NoAnswer, ReadAnswer
from runstone.engine.judging.reading.declared import Declaration
from runstone.engine.judging.reading.overrun import own_turn

_REACH = 1_000
_REPLACES = re.compile(
    r"\b(?:no,? wait|wait,? no),|\b(?:correction|actually|sorry|oops)\b.{0,80}?"
    r"\b(?:should be|it is|it's|I mean)",
    re.IGNORECASE,
)
# "Wait, let me check for a mistake" admits nothing, and "but that is wrong" may be said of another option.
_ADMITS = re.compile(
    r"(?:^|(?<=[.!] ))\W{0,8}(?:(?:but |oh,? )?(?:wait|hmm+|actually|oops|sorry|hold on|no)\b\W{1,4}){1,3}"
    r"(?:I (?:mis(?:read|counted|calculated|understood)|forgot|was wrong|made an? (?:\w+ )?(?:mistake|error))"
    r"|(?:that|this)(?:['’]s| is| was) (?:wrong|incorrect|not (?:right|correct))"
    r"|(?:I|that|this) (?:double[- ]|over|under)count(?:s|ed)|scratch that)\b",
    re.IGNORECASE | re.MULTILINE,
)
_PAUSES = re.compile(r"\bWait,")
# With no "wait" or "actually", it is said of the answer only where it comes straight after it.
_DENIES = re.compile(r"(?i)\W*+no\W++(?:that|this)")
# From the sentence's start, since "tells whether it is prime or not:" denies nothing.
_DENIES_WHAT_FOLLOWS = re.compile(
    r"(?i)(?:^|\n|[.!] )[ *#❌]*+(?:(?:(?:it|the \w++)(?: is not|['’]s not| isn['’]t)|not)"
    r"(?: like)? this(?: one)?"
    r"|the (?:answer|output|result) (?:is not|isn['’]t)|(?:do not|don['’]t|never) (?:use|write|do) "
    r"(?:it like )?this"
    r"|(?:(?:this|the following)(?: \w++)? (?:is|would be) )?(?:wrong|incorrect)"
    r"|(?:this|the following)(?: \w++)? (?:does not|doesn['’]t|will not|won['’]t) work)"
    r"[*_]*+:[*_\s]*+(?:`++\w*+\s*+)?\Z|(?:^, not|\brather than|\binstead of) \Z"
)
# Set apart, since LaTeX has `~~` for two spaces.
_STRUCK = re.compile(r"(?<![^\s*])~~(?=\S)[^~\n]{1,200}+(?<=\S)~~(?![^\s*.,]) ?")


def standing_text(reply: str, question: str) -> str:
    """The model's own turn, less what it struck out."""
    text = own_turn(reply, question)
    return (_STRUCK.sub("", text) if "~~" in text else text).strip()


def takes_back(text: str) -> bool:
    """Whether it thinks again soon after its start, so that an answer given there cannot stand alone."""
    return any(words.search(text, 0, 2 * _REACH) for words in (_ADMITS, _REPLACES, _PAUSES))


def denies(lead_in: str) -> bool:
    """Whether the words before a block of code, such as "It is not this:", disown it."""
    return _DENIES_WHAT_FOLLOWS.search(lead_in, max(0, len(lead_in) - 100)) is not None


def with_replacement(reply: str, found: list[Declaration]) -> list[Declaration]:
    """Adds the 18 of "Answer: 16. Sorry, it should be 18."."""
    if not found or not (words := _REPLACES.search(reply, found[-1].start, found[-1].end + _REACH)):
        return found
    text = reply[words.end() : words.end() + 200].partition("\n")[0]
    return [*found, Declaration(words.end(), words.end(), "correction", text, firm=False)]


def after_admission(
    reply: str, found: list[Declaration], read: Callable[[str], ReadAnswer]
) -> ReadAnswer | None:
    """What `read` makes of the text after "Wait, that is wrong". Raises NoAnswer if nothing follows."""
    if not found or not (words := _ADMITS.search(reply, found[-1].start, found[-1].end + _REACH)):
        return None
    if _DENIES.match(words[0]) and reply[found[-1].end : words.start()].strip():
        return None
    if not (rest := reply[words.end() :].lstrip(" .,:;!—–\n")):
        raise NoAnswer("The reply takes its answer back.")
    return ReadAnswer(read(rest).text, "correction")
