"""The sentences of a reply that declares no answer, and which of them conclude it."""

import re
from collections.abc import Iterator

_TAIL_CHARACTERS = 3_000
_END = re.compile(
    r"[.!?](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|vs|Rs)\.)(?<!Mrs\.)(?<!\b[ie]\.[eg]\.)(?<!approx\.)"
    r"(?<!\\!)[*\"”]*+(?=\s)|[。！？]|\n"
)
_BULLET = re.compile(r"^[ \t>#]*+(?:[-*•+] |[0-9]{1,2}[.)] (?=\D))?", re.MULTILINE)
_REMARK = re.compile(
    r"\W*+(?:(?:quick|sanity|double)[ -])?(?:check(?:ing)?\b(?! (?:if|whether|each))|verif|note\b"
    r"|n\.?b\b|p\.s\b|explanation|proof\b|why\b|breakdown|here(?:['’]s| is) (?:how|why|the breakdown)"
    r"|for (?:reference|comparison)"
    r"|(?:to|let['’]?s|let (?:me|us)|(?:we|you) can)(?: \w+ly)? (?:double[- ])?(?:check|verify|confirm)"
    r"|as a (?:\w+ )?check|(?:this|that|which) (?:matches|confirms|checks|is because|assumes|makes sense)"
    r"|indeed|confidence|let me know|(?:i )?hope\b|feel free|would you|if (?:you|\w+ (?:had|were))\b)",
    re.IGNORECASE,
)
_CONCLUDES = re.compile(
    r"\W*+(?:therefore|thus|hence|so\b|in (?:total|all|conclusion|summary)|altogether|finally|conclusion"
    r"|consequently|as a result|overall|this means|所以|因此)",
    re.IGNORECASE,
)
_DECLINES = re.compile(
    r"\b(?:can(?:no|['’])t|can not|unable to|impossible to|not possible to) (?:be )?(?:\w+ly )?"
    r"(?:determin|answer|tell|say|solv|calculat|comput|provid|know|find|found|give)"
    r"|\b(?:not enough|insufficient) (?:information|data)|\bno (?:real )?solution|\bdo(?: not|n['’]t) know"
    r"|\bnone of (?:the|these|them)\b",
    re.IGNORECASE,
)
_BOLD = re.compile(r"\*\*([^*\n]{1,300}+)\*\*")


def sentences(text: str) -> list[str]:
    found, start = [], 0
    for end in _END.finditer(text):
        found.append(text[start : end.end()].strip())
        start = end.end()
    return [sentence for sentence in (*found, text[start:].strip()) if sentence]


def closing_sentences(reply: str) -> list[str]:
    """From the last backwards, less checks, notes and farewells."""
    tail = reply.rstrip()[-_TAIL_CHARACTERS:]
    closing = [*_without_remarks(_BULLET.sub("", tail).split("\n\n"))][::-1] or sentences(tail)[::-1]
    return closing[1:] if len(closing) > 1 and _is_afterthought(closing[0], closing[1]) else closing


def _is_afterthought(last: str, before: str) -> bool:
    """As in "So she makes **$18**. That is 9 eggs at $2."."""
    is_gloss = last.startswith(("That", "This", "(", "*(")) and "**" not in last and not concludes(last)
    return is_gloss and bool(bold_parts(before))


def _without_remarks(paragraphs: list[str]) -> Iterator[str]:
    """A remark lasts to its paragraph's end, or from a heading through the next. None opens a reply."""
    in_remark = has_begun = False
    for paragraph in paragraphs:
        for sentence in sentences(paragraph):
            if has_begun and _REMARK.match(sentence):
                in_remark = True
            elif in_remark and concludes(sentence) and "**" in sentence:
                in_remark = False
            if not in_remark:
                has_begun = has_begun or not sentence.endswith(":")
                yield sentence
        is_heading = "\n" not in paragraph.strip() and not paragraph.rstrip().endswith((".", ")", "!", "✓"))
        in_remark = in_remark and is_heading and "=" not in paragraph


def concludes(sentence: str) -> bool:
    return _CONCLUDES.match(sentence) is not None


def declines(sentence: str) -> bool:
    return _DECLINES.search(sentence) is not None


def bold_parts(text: str) -> list[str]:
    """Less labels, such as `**Step 2:**`."""
    found = _BOLD.finditer(text)
    return [bold[1] for bold in found if not (bold[1].endswith(":") or text.startswith(":", bold.end()))]


def is_looping(reply: str) -> bool:
    """Whether it ends by repeating itself, as a model does until it is cut off."""
    return len(reply) > 400 and reply.count(reply.rstrip()[-60:], -_TAIL_CHARACTERS) >= 4
