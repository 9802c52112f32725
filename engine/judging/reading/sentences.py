"""The sentences of a reply that declares no answer, and which of them conclude it."""

import re
from collections.abc import Iterator

_TAIL_CHARACTERS = 3_000
_END = re.compile(
    r"[.!?](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|vs|Rs)\.)(?<!Mrs\.)(?<!\b[ie]\.[eg]\.)(?<!approx\.)"
    r"(?!(?<=\b(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\.) [0-9])"
    r"(?<!\\!)[*\"”]*+(?=\s)(?! Or\b)|[。！？]|\n"
)
_BULLET = re.compile(r"^[ \t>#]*+(?:[-*•+] |[0-9]{1,2}[.)] (?=\D))?", re.MULTILINE)
_REMARK = re.compile(
    r"\W*+(?:(?:(?:quick|sanity|double)[ -]|as a (?:\w+ )?"
    r"|(?:to|let['’]?s|let (?:me|us)|(?:we|you) can) (?:\w+ly )?(?:double[- ])?)?"
    r"(?:check(?:ing)?\b(?! (?:if|whether|each))|verif|confirm)"
    r"|(?:substitut|plugg)ing (?:\w+ )?back|note\W*:|n\.?b\b|p\.s\b|explanation|proof\b|why\b|breakdown"
    r"|here(?:['’]s| is) (?:how|why|the breakdown)|for (?:reference|comparison)"
    r"|(?:this|that|which) (?:matches|confirms|checks|is because|assumes|interprets|makes sense)"
    r"|indeed|confidence|let me know|(?:i )?hope\b|feel free|would you|I can also"
    r"|an? (?:common|typical) (?:mistake|error|pitfall)|for (?:example|instance),? if"
    r"|if \w+ (?:instead|also \w+ed|(?:did|had)n['’]t)\b[^=]{1,200}(?:would|['’]d)\b"
    r"|if (?:you(?:['’]d| would| want| need| meant)|(?:\w+ ){1,2}(?:had|were))\b"
    r"|an? (?:\w++ ){1,3}?would [^=]{1,60}, but )",
    re.IGNORECASE,
)
_THEREFORE = ("Therefore", "Thus", "Hence")
_CONCLUDES = re.compile(
    r"\W*+(?:therefore|thus|hence|so\b|in (?:total|all|conclusion|summary)|altogether|finally|conclusion"
    r"|consequently|as a result|overall|this means|所以|因此)",
    re.IGNORECASE,
)
_DECLINES = re.compile(
    r"\b(?:can(?:no|['’])t|can not|unable to|impossible to|not possible to) (?:be )?(?:\w+ly )?"
    r"(?:determin|answer|tell|say|solv|calculat|comput|provid|know|find|found|give|help|assist)"
    r"|\b(?:not enough|insufficient) (?:information|data)|\bno (?:real )?solution|\bdo(?: not|n['’]t) know"
    r"|\bnone of (?:the|these|them)\b"
    r"|\bI (?:(?:do not|don['’]t) (?:think|believe)|doubt) (?:that )?(?:the answer|it)\b(?![^,;]*+[,;])",
    re.IGNORECASE,
)
_GLOSS = re.compile(
    r"That|This|\*?\(|\*Note|\W*+(?:Tip|Key \w+|Hint|Caveat|Assumption)\**:|Under (?:the|an) alternative"
)
_FOLLOWS_FROM = re.compile(r"This (?:uses|follows from|comes from|relies on)\b")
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
    for index in range(min(len(closing) - 1, 3)):
        if _is_afterthought(closing[index], closing[index + 1]) and not any(
            map(_has_figures, closing[:index])
        ):
            return closing[index + 1 :]
    return closing


def _has_figures(sentence: str) -> bool:
    return any(map(str.isdigit, sentence))


def _is_afterthought(last: str, before: str) -> bool:
    """As in "So she makes **$18**. That is 9 eggs at $2."."""
    if _FOLLOWS_FROM.match(last) and _has_figures(before):
        return True
    is_gloss = _GLOSS.match(last) and not bold_parts(last) and not concludes(last)
    is_a_check = last.endswith(("✓", "✔")) and "=" in last and "**" not in last
    return bool(is_gloss and bold_parts(before)) or (is_a_check and concludes(before))


def _without_remarks(paragraphs: list[str]) -> Iterator[str]:
    """A remark lasts to its paragraph's end or, under a heading, until a conclusion. None opens a reply."""
    in_remark = has_heading = has_begun = False
    for paragraph in paragraphs:
        in_remark = in_remark and has_heading and not concludes(paragraph)
        for sentence in sentences(paragraph):
            if has_begun and is_a_remark(sentence):
                in_remark, has_heading = True, not (sentence.endswith((".", "!")) or _has_figures(sentence))
            elif sentence.startswith(_THEREFORE) or ("**" in sentence and concludes(sentence)):
                in_remark = False
            if not in_remark:
                has_begun = has_begun or not sentence.endswith(":")
                yield sentence


def is_a_remark(sentence: str) -> bool:
    return _REMARK.match(sentence) is not None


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
