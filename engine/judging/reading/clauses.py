"""The clause of a sentence that it asserts, apart from what it only supposes, concedes or adds."""

import re

HEDGE = re.compile(r"\b(?:or|not|never|either|neither|maybe|perhaps)\b|n['’]t\b")
DOUBT = re.compile(r"\b(?:incorrect|wrong|possibly|actually|alternatively|otherwise|unless)\b|^no\W")
REASON = re.compile(r",? (?:because|since)\b|, (?:as(?! well)|which|who|where)\b| [-–—] (?:it|the|this)\b")

_PREPOSITION = "in|on|at|by|from|with|for|to|as|near|during|after|under|between|about|around"
# A comma may also part a list or a name, so only these words show that what follows describes.
_DESCRIPTION = re.compile(
    rf", (?:(?:also |[a-z]++(?<=ly) |often |now )?[a-z]{{3,}}+(?:(?<=ed)|(?<=ing)|(?<=wn)|(?<=nd)|(?<=en))"
    rf"(?<! and) (?!and |or )(?:[a-z]++ )??(?:{_PREPOSITION}|into|through|an?|the|over|[0-9]++)"
    rf"|{_PREPOSITION}|unlike)\b"
    r"|(?: [-–—] |—|: )(?!no|but)(?=[a-z]++ [a-z])|，(?=它|位于|因为|也)"
)
_APPOSITION = re.compile(
    r", (?:an?|the|one of|\w++['’]s) (?=(?:[A-Z][a-z]++ )?[a-z])(?![^,]*+,|.* (?:and (?:an?|the)|is"
    r"|are|was|were|has) )"
)
_RIVAL = re.compile(
    r"\b(?:or|maybe|perhaps|possibl[ey]|too|also(?! known| called)|as well|equally"
    r"|(?:tied|mixed|combined|shared|along|together) with)\b"
)
_CONTRAST = re.compile(r"(?:,|(?<=\*\*)) not\b| rather than\b| instead of\b")
_JOINT = re.compile(
    r"; |, (?=(?:and )?(?:so|but|yet|then|(?:al)?though|whereas|while)\b|and (?:it|s?he|they)\b)"
)
_SUBORDINATE = re.compile(
    r"(?:while|(?:al)?though|whereas|since|because|if|despite|unlike|given|based on"
    r"|according to|contrary to)\b",
    re.IGNORECASE,
)
_FOLLOWS = re.compile(r"(?i)(?:and )?(?:so|then|therefore|thus|hence)\b,? ")
_OVERRULES = re.compile(
    r"(?:but|yet) (?=it(?:['’]s| is| was) (?:actually|really|\W*+[A-Z0-9])|.*\b(?:actual|real|true"
    r"|in fact|now\b))"
)
_SUPPOSES = re.compile(
    r"\b(?:[Ii]f|[Ww]hether|[Uu]nless|might|may|could"
    r"|(?i:people|many|some|others) (?:would |often |mistakenly )?(?:say|think|assume|claim|believe|guess))\b"
)
_HEARSAY = (", some say", ", they say", ", people say")
_SEEMS = re.compile(r"\b(?:seem|sound|look|appear)s\b")
_DIGIT = re.compile("[0-9]")


def main_clause(sentence: str) -> str:
    """The `it is Oslo` of "Many say Bergen, but it is Oslo, which lies on a fjord"."""
    chosen = ""
    for clause in _JOINT.split(sentence):
        if _SUBORDINATE.match(clause):
            clause = "" if chosen else clause.partition(", ")[2]
        if lead := _FOLLOWS.match(clause) or _OVERRULES.match(clause):
            chosen = clause[lead.end() :]
        elif chosen and _competes(clause, chosen):
            return sentence
        elif not chosen and not only_supposes(clause):
            chosen = clause.removeprefix("but ")
    chosen = _CONTRAST.split(chosen or sentence, maxsplit=1)[0]
    return without_description(chosen, is_a_sentence=chosen.count(" ") > 3)


def only_supposes(clause: str) -> bool:
    """As in "Many think it is Bergen". Words after the "is" belong to the value."""
    return bool(_SUPPOSES.search(clause.partition(" is ")[0]) or clause.rstrip(".").endswith(_HEARSAY))


def _competes(clause: str, chosen: str) -> bool:
    if clause.startswith("and "):
        return bool(_DIGIT.search(clause) and _DIGIT.search(chosen))
    turns = clause.startswith(("but ", "yet ")) and (_SEEMS.search(chosen) or DOUBT.search(clause))
    return bool(turns or _RIVAL.search(clause))


def without_description(text: str, *, is_a_sentence: bool = False) -> str:
    """The `Oslo` of "Oslo, founded in 1040", unless the rest doubts it or offers another."""
    if (reason := REASON.search(text)) and not DOUBT.search(text, reason.end(), reason.end() + 20):
        text = text[: reason.start()]
    more = _DESCRIPTION.search(text) or (is_a_sentence and _APPOSITION.search(text))
    if more and not (_RIVAL.search(text, more.start()) or DOUBT.search(text, more.start())):
        return text[: more.start()]
    return text
