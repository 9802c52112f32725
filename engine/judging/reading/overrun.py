"""Dropping what a model wrote past the end of its turn, such as a next question of its own invention."""

import re
from itertools import islice

from runstone.engine.judging.reading.declared import declarations
from runstone.engine.judging.reading.sentences import concludes, sentences

_END_OF_TURN = re.compile(
    r"<(?:EOS_TOKEN|end_of_turn|eos|\|(?:im_end|eot_id|end|endoftext|end_of_text|return|END_OF_TURN_TOKEN)\|"
    r"|｜end▁of▁sentence｜)>|</s>\s*+(?:\Z|<s>)"
)
_NEXT_TURN = re.compile(
    r"\n(?:(?P<marked>#++ ?|\*\*)?(?:Question|Q|Problem|Human|User)(?: ?[0-9]++)?(?:\*\*)?:"
    r"|\[(?:Question|INST)\]|The following are multiple choice questions)"
)
_USER = re.compile(r"\n(?:User|Human):")
_WORD = re.compile(r"\w{3,}")
_MOST_RESTATED = 3


def own_turn(reply: str, question: str) -> str:
    if "<" in reply and (end := _END_OF_TURN.search(reply)) and reply[: end.start()].strip():
        reply = reply[: end.start()]
    for turn in islice(_NEXT_TURN.finditer(reply), _MOST_RESTATED):
        before = reply[: turn.start()]
        has_answered = any(found.text and found.end <= len(before) for found in declarations(before))
        if has_answered or not (_restates(reply, turn, question) or _is_a_step(before)):
            return before
    return reply


def starts_another_turn(prose: str) -> bool:
    """For the prose between blocks of code, where a heading such as "Problem:" is no new turn."""
    return bool(_END_OF_TURN.search(prose) or ("\nAssistant:" in prose and _USER.search(prose)))


def _restates(reply: str, turn: re.Match[str], question: str) -> bool:
    """Models also use such a label to repeat the question that they were asked, before they answer it."""
    before = reply[: turn.start()].strip()
    if turn["marked"] or not before or (len(before) < 200 and before.endswith(":")):
        return True
    words = _WORD.findall(reply[turn.end() : turn.end() + 300].strip().partition("\n")[0].lower())
    asked = question.lower()
    return sum(word in asked for word in words) > 0.8 * len(words)


def _is_a_step(before: str) -> bool:
    """Whether the label stands inside a paragraph of working that has come to no conclusion yet."""
    last_line = sentences(before[-600:].rpartition("\n")[2])
    return bool(last_line) and not concludes(last_line[-1]) and "=" not in last_line[-1]
