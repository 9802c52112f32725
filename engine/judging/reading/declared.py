"""Finding the answer that a reply declares: in a box, a tag, a JSON field, an answer line or a phrase.

The rules know nothing of numbers or options. A judge gives `declared_answer` its own parser for those.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from runstone.engine.judging.candidate import NoAnswer, ReadAnswer, shortened

# With these bounds, the work beyond one scan of a reply is the same however long it is.
_PLACES = 10
_MOST_CHARACTERS = 2_000

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?:\s*+\{| +([^\s${}\\]{1,100}+))")
_BRACE = re.compile(r"\\[{}]|[{}]")
_TAG = re.compile(
    r"<(?:(?i:(?:final[_ -]?)?answer)|\|begin_of_box\|)>((?:[^<]|<(?![/|]|(?i:answer|final))){0,2000}+)"
    r"(?:</(?i:(?:final[_ -]?)?answer)>|<\|end_of_box\|>)|<solution>([^<\n]{1,100}+)</solution>"
)
_FIELD = re.compile(
    r"""(?i)["'](?:(?:final|correct)[_ ]?)?answer["']\s*+:\s*+"""
    r"""(?:"((?:[^"\\]|\\.){0,2000}+)"|'([^'\n]{0,2000}+)'|\[([^\]]{0,2000}+)\]"""
    r"""|([^\s"'{][^\n"'}]{0,200}+))"""
)
_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|([\\"/])|n(?!e[qg]?\b|ot))')
# Apart, since one literal is found several times faster than either of two.
_WORDS = (re.compile("nswer"), re.compile("NSWER"))
_OTHER_WORDS = re.compile(
    r"答案|答え|正解|答(?=[:：])|故选|정답|[Оо]твет|[Rr]éponse(?: finale| correcte)?"
    r"|[Rr]espuesta(?: final| correcta)?|[Rr]esposta(?: final| correta)?"
    r"|[Rr]isposta(?: finale| corretta)?|Antwort"
)
_COLON = re.compile(r"(?: \([^()\n]{1,30}\))?[*_} ]*+(?:[:：]|(?:[—–→]|-(?= [^\W\d])) )|[*_ ]*+(?=\n)")
_VERB = re.compile(
    r"(?: (?:choice|option|letter|here|then|therefore)| (?:to|for|from|among|in) [^.:\n]{1,80}?)?[*_,]*+"
    r" (?:is|remains|(?:would|should|must|will|seems to|appears to) be|es|est|é|è|ist|lautet)\b[*_ ]*+:?"
    r"|(?:应该)?[是为為は은选][:：]?|(?<=选)",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"(?:^|[.!?。]\s)\W*+(?:(?:the|my|our|so|thus|therefore|hence|final|correct(?:ed)?|best|right|short|exact"
    r"|revised|updated|numeric(?:al)?|step \d+|\d+\.|最终|正确)\W*+)*+a?$"
    r"|(?:final|correct) a$|\*\*a$|\\text(?:bf)?\{a$"
)
_SUPPOSED = re.compile(
    r"\b(?:if|unless|whether|suppose|otherwise|might|may|could|wrong|incorrect|tempting|mistaken|naive|common"
    r"|(?:not|don['’]t) (?:think|believe)|i doubt|least likely"
    r"|(?:friend|people|many|some|others|they) (?:would )?(?:say|think|claim|believe|guess)s?)\b"
    r"(?![^,]*+, (?:so|thus|therefore|hence|but)\b)"
)
_CORRECTION = re.compile(
    r"\b(?:wait|actually|correct(?:ion|ed|ing)|mistake|error|oops|sorry|apolog|second thought|instead|however"
    r"|hmm|no[.,!]|reflection|re-?(?:check|calculat|consider|examin|evaluat|read|vis))",
    re.IGNORECASE,
)
_THEREFORE = re.compile(r"\b(?:so|thus|therefore|hence|correct)\b[^.]*+$", re.IGNORECASE)
_FILLER = re.compile(r"(?:[\s*:]|(?<=\n)>|_++(?![^\W\d])|\\\[|\$\$|```\w*+|\.\.\.|…){0,200}+")
_HASHES = re.compile(r"####(?<!#####)[ \t]*+([^#\n][^\n]{0,500}+)")
_HEADING = re.compile(r"[\s*]*+(?:[0-9]++[.):][ *]++[^\W\d]|[^\W\d])")
_JOINED = re.compile(r"(?:\W|\\text|\\q?quad|\b(?:and|or|the|final|a$))*+", re.IGNORECASE)
_BREAK = re.compile(r"[.!?;:\n]|=|\\approx")


class Declaration(NamedTuple):
    """`text` is what was declared. Where it is not `closed`, it runs on to the end of its line."""

    start: int
    end: int
    rule: str
    text: str
    closed: bool = False
    firm: bool = True


def declarations(reply: str) -> list[Declaration]:
    """In the reply's order."""
    found: list[Declaration] = []
    if "\\" in reply:
        found += _boxes(reply)
    if "nswer" in reply or "NSWER" in reply:
        found += _fields(reply)
    for word in _WORDS:
        if word.pattern in reply:
            found += _lines_and_phrases(reply, word)
    if not reply.isascii() or "spuesta" in reply or "sposta" in reply or "Antwort" in reply:
        found += _lines_and_phrases(reply, _OTHER_WORDS)
    if "</" in reply or "<|" in reply:
        tags = _places(_TAG, reply)
        found += (Declaration(*tag.span(), "tag", (tag[2] or tag[1]).strip(), True) for tag in tags)
    if "####" in reply:
        found += _hash_lines(reply)
    return sorted(found)


def declared_answer(
    reply: str,
    found: list[Declaration],
    parse: Callable[[Declaration], str | None],
    *,
    same: Callable[[str, str], bool] = str.__eq__,
    first_phrase_stands: bool = False,
) -> ReadAnswer | None:
    """The last declaration that holds an answer. `parse` gives None for one that holds none.

    A passing "the answer is" yields to an earlier firm declaration, unless a correction stands between
    them. With `first_phrase_stands` it yields to an earlier phrase too.
    """
    chosen: tuple[Declaration, str | NoAnswer] | None = None
    for declaration in reversed(found):
        stands_beside = chosen and _stand_together(reply, declaration, chosen[0])
        if chosen and not stands_beside:
            if chosen[0].firm:
                break
            if not (declaration.firm or first_phrase_stands):
                continue
        if (value := _parsed(parse, declaration)) is None:
            continue
        if chosen and stands_beside:
            if not same(*(both := (_settled(value), _settled(chosen[1])))):
                require_one(*both)
        elif chosen and _is_corrected(reply, declaration, chosen[0]):
            break
        chosen = declaration, value
    return ReadAnswer(_settled(chosen[1]), chosen[0].rule) if chosen else None


def require_one(*answers: object) -> None:
    if len(distinct := dict.fromkeys(map(str, answers))) > 1:
        raise NoAnswer(f"The reply gives several answers: {shortened(', '.join(distinct))}.")


def _parsed(parse: Callable[[Declaration], str | None], declaration: Declaration) -> str | NoAnswer | None:
    try:
        return parse(declaration)
    except NoAnswer as why:
        return why


def _settled(value: str | NoAnswer) -> str:
    if isinstance(value, NoAnswer):
        raise value
    return value


def _is_corrected(reply: str, earlier: Declaration, later: Declaration) -> bool:
    if _CORRECTION.search(reply, max(earlier.start, later.start - 10_000), later.start):
        return True
    return not earlier.firm and _THEREFORE.search(reply, max(0, later.start - 40), later.start) is not None


def _stand_together(reply: str, first: Declaration, second: Declaration) -> bool:
    """As in "\\boxed{3} or \\boxed{4}", where the second is no correction of the first."""
    if first.rule != second.rule or not 0 <= second.start - first.end <= 80:
        return False
    between = reply[first.end : second.start]
    in_one_sentence = first.closed and not _BREAK.search(between) and not _CORRECTION.search(between)
    return in_one_sentence or _JOINED.fullmatch(between) is not None


def _places(pattern: re.Pattern[str], reply: str) -> list[re.Match[str]]:
    """The first few and the last few, since a model in a loop may bury its answer under repeats."""
    matches = pattern.finditer(reply)
    return [*islice(matches, _PLACES), *deque(matches, maxlen=_PLACES)]


def _boxes(reply: str) -> Iterator[Declaration]:
    for box in _places(_BOX, reply):
        if box[1]:
            yield Declaration(*box.span(), "box", box[1], True)
            continue
        depth = 1
        for brace in _BRACE.finditer(reply, box.end(), box.end() + _MOST_CHARACTERS):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if not depth:
                if text := reply[box.end() : brace.start()].strip():
                    yield Declaration(box.start(), brace.end(), "box", text, True)
                break


def _fields(reply: str) -> Iterator[Declaration]:
    """By pattern, since the JSON around the field is so often invalid."""
    for field in _places(_FIELD, reply) if 'r"' in reply or "r'" in reply or 'R"' in reply else ():
        text = _ESCAPE.sub(_unescaped, field[field.lastindex or 0])
        yield Declaration(*field.span(), "json_field", text.strip().removesuffix(","), True)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else escape[2] or "\n"


def _lines_and_phrases(reply: str, words: re.Pattern[str]) -> Iterator[Declaration]:
    for word in _places(words, reply):
        lead = reply[max(0, word.start() - 120) : word.start()].rpartition("\n")[2].lower()
        is_final = lead.endswith(("final a", "最终")) or "final" in word[0]
        if (colon := _COLON.match(reply, word.end())) and _LABEL.search(lead):
            yield _rest_of_line(reply, word.start(), colon.end(), "answer_line", firm=True)
        elif (verb := _VERB.match(reply, word.end())) and (is_final or not _is_supposed(lead)):
            yield _rest_of_line(reply, word.start(), verb.end(), "answer_phrase", firm=is_final)


def _is_supposed(lead: str) -> bool:
    """As in "If she ate none, the answer would be 32"."""
    return _SUPPOSED.search(lead.rpartition(". ")[2]) is not None


def _rest_of_line(reply: str, start: int, after: int, rule: str, *, firm: bool) -> Declaration:
    """Or the next line that holds anything."""
    filler = _FILLER.match(reply, after)
    begins = filler.end() if filler else after
    text = reply[begins : begins + _MOST_CHARACTERS].partition("\n")[0]
    return Declaration(start, begins + len(text), rule, text.rstrip(), firm=firm)


def _hash_lines(reply: str) -> Iterator[Declaration]:
    """GSM8K's mark, which is also a Markdown heading's."""
    end = len(reply.rstrip())
    for line in _places(_HASHES, reply):
        if line.end() >= end or not _HEADING.match(line[1]):
            yield Declaration(*line.span(), "answer_line", line[1].rstrip())
