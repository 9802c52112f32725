"""How a text names an option of a multiple-choice question: by its letter, or by its text."""

import re
from functools import cached_property

from runstone.engine.domain.case import CHOICE_LETTERS
from runstone.engine.judging.reading.asking import is_the_questions_own
from runstone.engine.judging.reading.declared import require_one
from runstone.engine.judging.reading.short_text import normalized, without_markup

OPTION_LINE = re.compile(r"^[ \t*#-]*+(?:Option )?\(?([A-Z])[.):][* ]++(.*)", re.MULTILINE)
NEGATION = re.compile(
    r"\b(?:not|cannot|never|incorrect|wrong|false|eliminat\w+|rule[sd]? out|neither|if|distractor|tempting"
    r"|(?<!no )doubt|myth|least likely)\b|n['’]t\b",
    re.IGNORECASE,
)

_WORD = re.compile(r"\w++")
_NOUN = (
    r"(?i:option|choice|letter|answer|statement|选项|opci[oó]n|opção|alternativa|opzione|réponse"
    r"|antwort|вариант)"
)
# "A" and "I" are also words, and any letter may start a term, as in "B cells" or "C = 5".
_ALONE = (
    r"(?=\s*+(?:$|[).,:;!\]/&|(。，\"”]|です|입니다|- |[–—]"
    r"|(?:because|since|as|is|and|or|but|which|would|seems|given|based|due|for|with|here|rather"
    r"|not)\b))(?!\.\w)"
)
_LEADING = re.compile(
    r"[\s\"'“:-]*+(?:(?:most )?(?:likely|probably|clearly|therefore|indeed|actually|still|either|both),? )?"
    rf"(?:(?:la|el|die|l['’]|a(?= op| alt)) ?)?(?:{_NOUN}s? ?)?(?:[(\[{{<] ?(?P<bracketed>[A-Za-z]) ?"
    rf"(?:[)\]}}>]|$|(?=[,.:]))"
    rf"|(?P<alone>[A-Z]){_ALONE}|(?P<small>[a-z])(?=\.?$|\))|(?P<word>[A-Z])(?=[ ']))"
)
_FURTHER = re.compile(
    r"(?:[,/&|、和或]|\b(?:and/or|and|or)\b)(?: (?:maybe|possibly|perhaps|also))? ?"
    rf"(?:{_NOUN} )?(?:\(([A-Z])\)|([A-Z]){_ALONE})"
)
_NEW_CLAUSE = re.compile(
    r"[.;!](?:\s|$)|\b(?:because|since|as|not|while|whereas|but|unlike|rather|although|though|over|than)\b"
    r"|(?:,|\band) (?:options? )?\(?[A-Z]\)?(?:(?:,|,? and) \(?[A-Z]\)?)*+ (?:is|are) (?!also|both|correct)"
)
_NAMED = re.compile(
    rf"(?<![\w)])\(([A-Z])\)|\b{_NOUN} \(?([A-Z])\b(?!['’])"
    r"|(?:\bis|\bbe|['’]s|:|→|i\.e\.,?|^(?:So|Thus|Hence|Therefore),?) ([A-Z])(?=[).!]?$|[).:,] )"
    r"|(?:^|\bleav(?:es|ing)(?: only)?) ([A-Z])\.?$"
    r"|^([A-Z])[.)](?: |$)"
)
_LAST_CLAUSE = re.compile(r"\bbut\b(?! (?:\w+ ){0,2}also\b)|, so\b|,(?= (?:leaving|which leaves)\b)")
_RUNNER_UP = re.compile(r", (?:followed by|not|unlike)\b|(?<=[\w)]) (?:rather than|instead of)\b")
_AS_GOOD = re.compile(r"\W*+(?:but|(?:al)?though) (?:option )?\(?([A-Z])\)? is (?:also|equally) \w++\.?")
_LONGEST_TEXT = 2_000


class Options:
    """With no `choices`, they are those that the question lists."""

    def __init__(self, choices: tuple[str, ...], question: str) -> None:
        self.letters = CHOICE_LETTERS[: len(choices) or None]
        listed = dict(zip(CHOICE_LETTERS, choices, strict=False)) or dict(OPTION_LINE.findall(question))
        self._question = question
        self._texts = {letter: text[:_LONGEST_TEXT] for letter, text in listed.items()}

    @cached_property
    def _normalized(self) -> dict[str, str]:
        return {letter: normalized(text) for letter, text in self._texts.items()}

    def with_text(self, text: str) -> str | None:
        """The one option whose text this is."""
        wanted = normalized(text)
        letters = [letter for letter, option in self._normalized.items() if option == wanted]
        return letters[0] if wanted and len(letters) == 1 else None

    def mentioned(self, sentence: str) -> str | None:
        """The one option whose text stands in the sentence, as whole words."""
        words = f" {' '.join(_WORD.findall(normalized(sentence)))} "
        letters = [
            letter
            for letter, option in self._normalized.items()
            if f" {' '.join(_WORD.findall(option))} " in words
        ]
        is_in_words = len(letters) == 1 and re.fullmatch(r"[^\W\d][\w ]{3,}", self._normalized[letters[0]])
        return letters[0] if is_in_words else None

    def leading(self, text: str) -> str | None:
        """The letter that a text starts with. Raises NoAnswer if it goes on to choose others."""
        found = _LEADING.match(text)
        if found is None or (letter := _letter(found)) not in self.letters:
            return None
        rest = text[found.end() :].lstrip(" ).:-–—\"'”")
        if not rest:
            return letter
        own_text = without_markup(self._texts.get(letter, "")).rstrip(".")
        is_a_word = found["word"] and (letter in "AI" or rest[0].islower() or rest[0] in "=+<>")
        if own_text and rest.lower().startswith(own_text.lower()):
            rest = rest[len(own_text) :]
        elif is_a_word or self.with_text(text):
            return None
        elif set(others := rest.rstrip(".").split()) <= set(self.letters):
            require_one(letter, *others)
        elif (len(rest) > 3 or rest[0].isdigit()) and (
            other := self.with_text(rest.removeprefix("or ").strip("(). "))
        ):
            # The letter of one option with the text of another.
            require_one(letter, other)
        elif found["bracketed"] and text.startswith(". ", found.end()):
            return letter
        if as_good := _AS_GOOD.fullmatch(rest):
            require_one(letter, as_good[1])
        require_one(letter, *self._further(_NEW_CLAUSE.split(rest, maxsplit=1)[0]))
        return letter

    def named(self, sentence: str) -> str | None:
        """The one option that a sentence names by its letter, and does not rule out."""
        clause = _RUNNER_UP.split(_LAST_CLAUSE.split(sentence)[-1])[0]
        found = [each for each in _NAMED.finditer(clause) if _letter(each) in self.letters]
        if not found or self.negates(clause[: found[0].end() + 25]):
            return None
        require_one(*map(_letter, found), *filter(None, [self.with_text(clause[: found[0].start()])]))
        return self.leading(clause[found[0].start(found[0].lastindex or 0) :]) or _letter(found[0])

    def negates(self, text: str) -> bool:
        """The "not" of "The one that is not a fish is B" is the question's own."""
        return any(not is_the_questions_own(each, self._question) for each in NEGATION.finditer(text))

    def _further(self, clause: str) -> list[str]:
        """After words, a bare letter is one of them, as in "vitamins A and D"."""
        return [
            _letter(other)
            for other in _FURTHER.finditer(clause)
            if _letter(other) in self.letters
            and (
                other[1]
                or clause[: other.start()].rstrip(" ,")[-1:] in ("", ")")
                or clause.startswith(")", other.end())
            )
        ]


def starts_with_a_letter(sentence: str) -> bool:
    return _NAMED.match(sentence) is not None


def _letter(found: re.Match[str]) -> str:
    return found[found.lastindex or 0].upper()
