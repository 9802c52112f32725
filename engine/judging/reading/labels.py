"""Labels: those that a question offers to choose from, and those under which a reply sets down its answer."""

import re

from runstone.engine.judging.reading.asking import request_in, stems
from runstone.engine.judging.reading.clauses import DOUBT, HEDGE
from runstone.engine.judging.reading.declared import require_one

_REACH = 2_000
_SHORT = 200
_KINDS = stems("label sentiment category class classification verdict result output prediction")
_KINDS |= stems("conclusion tone topic intent")
_FILLERS = stems("overall final predicted one")
_AFTER_THE_HEAD = re.compile(r" (?:of|in|for|to|as|is(?! the)|has|does|did)\b|[:(]")
_LABELLED = re.compile(
    r"""(?m)(?:^[ *#{-]*+|(?<=", )(?="))"?([^\W\d]++(?:[ _][^\W\d]++){0,2}+)[*"]*+(?:[:：]| [-–—](?= ))"""
    r"""(?:\*\*)? *+"""
    r"""(?:"([^"\n]++)"(?=[,}]|$)|([^\n]++))"""
)
_ITEM = r"""["'`]?[\w/&-]{2,30}+(?: (?!or\b)[\w/&-]{2,30}+)?["'`]?"""
_OFFERS = (
    re.compile(rf"(?:[:(\[] ?|\b(?:as|either|into) )({_ITEM}(?:(?:,? or |, ){_ITEM})++)(?=[.?:)\]\n]|$)"),
    re.compile(r"\b((?:[a-z]++, ){0,20}[a-z]++,? or (?:an? |not )?[a-z]++)(?=[.?:)\n]|$)"),
    re.compile(r":((?:\n- [^\n]{1,40}+$){2,})", re.MULTILINE),
)
_BETWEEN_ITEMS = re.compile(r",? or (?:an? )?|, |\n- ")
_ASSERTS = re.compile(
    r"(?:^|\b(?:is|are|was|be|as|an?|seems|looks|sounds|under|to|labell?ed|considered|the"
    r"|about|very|(?:case|example) of|[a-z]+ly) )[\"']?$"
)
_WEAKENS = re.compile(
    r"\b(?:no|hardly|barely|scarcely|partly|partially|falsely|opposite|might|may|could|if)\b"
)


def labelled_value(reply: str, question: str) -> str | None:
    """The value in a line `Sentiment: positive`, whose label is a kind of answer or what was asked for."""
    if not (lines := [*_LABELLED.finditer(reply, max(0, len(reply) - _REACH))]):
        return None
    known = _KINDS | stems(_AFTER_THE_HEAD.split(request_in(question), maxsplit=1)[0])
    labels, offered = [line[1].casefold() for line in lines], offered_labels(question)
    values: dict[str, list[str]] = {}
    for label, line in zip(labels, lines, strict=True):
        words, value = stems(label) - _FILLERS, (line[2] or line[3]).strip()
        is_known = (words and words <= known) or (label in ("a", "ans") and "b" not in labels)
        repeats_the_question = value.count(" ") > 2 and value.strip('"') in question
        if is_known and not repeats_the_question and label not in offered:
            values.setdefault(label, []).append(value)
    if not values and lines[-1].end() == len(reply):
        # As in a line "Positive: 30%" and a line "Negative: 70%".
        require_one(*(label for label in labels if label in offered))
    if len(values) != 1:
        return None
    require_one(*(found := values.popitem()[1]))
    return found[0]


def offered_labels(question: str) -> set[str]:
    """As in "Is it valid or invalid?" and "Choose the intent (refund, lost_card)"."""
    text = question if len(question) <= _REACH else f"{question[: _REACH // 2]} {question[-_REACH // 2 :]}"
    if "sentiment" in text.casefold():
        text += "\n(positive, negative, neutral, mixed)"
    lists = (found for pattern in _OFFERS for found in pattern.findall(text.casefold()))
    return {item.strip("\"'`") for found in lists for item in _BETWEEN_ITEMS.split(found)} - {"", "not"}


def label_alone(text: str, question: str) -> str | None:
    """The `positive` of "it has a positive tone", if it names no other label. Takes normalised text."""
    if len(text) > _SHORT or not (labels := offered_labels(question)):
        return None
    any_label = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    found = [*re.finditer(rf"(?<![\w-])(?:{any_label})(?![\w-])", text)]
    if len(found) != 1:
        return None
    before, after = text[: found[0].start()], text[found[0].end() :].lstrip("\"'")
    if not before and after.startswith((": ", " - ")):
        return None if DOUBT.search(after) or re.match(r"\W++no", after) else found[0][0]
    if HEDGE.search(before + after) or DOUBT.search(text) or _WEAKENS.search(before):
        return None
    # "Slightly positive" may be a label of its own, in a list that was not made out.
    if before.endswith(("ly ", "very ")) and f"{before.split()[-1]} {found[0][0]}" in question.casefold():
        return None
    kinds = _KINDS | _FILLERS | stems(question[-_REACH:])
    only_its_kind_follows = re.fullmatch(r"(?: (?:in )?[a-z]++)?", after) and stems(after) <= kinds
    return found[0][0] if _ASSERTS.search(before) and only_its_kind_follows else None
