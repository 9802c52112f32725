"""The pieces of a reply that may be code, and how the reply presents each."""

import ast
import builtins
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from runstone.engine.judging.reading.fences import PYTHON_TAGS, Block, fenced_blocks
from runstone.engine.judging.reading.overrun import starts_another_turn
from runstone.engine.judging.reading.programs.source import dedented, does_something, parsed, valid_start
from runstone.engine.judging.reading.programs.statements import Statement, definitions_in, statements_of
from runstone.engine.judging.reading.retractions import denies
from runstone.sandbox.python.profile import MAX_SOURCE_BYTES

# Of more than this many blocks, or this much code, the earliest are not considered.
MAX_SNIPPETS = 50
MAX_CHARACTERS = 2 * MAX_SOURCE_BYTES
BUILTINS = frozenset(dir(builtins))

_TAG_ON_ITS_OWN_LINE = re.compile(r"\A\s*+py(?:thon)?3?[ \t]*+\n", re.IGNORECASE)
_OTHER_WRAPPING = re.compile(r"(?:\[PYTHON\]|<(?:code|answer|solution|python)>|\\begin\{code\})\n?")
_END_OF_WRAPPING = re.compile(r"\[/PYTHON\]|</(?:code|answer|solution|python)>|\\end\{code\}|\Z")
_START_OF_CODE = re.compile(
    r"^(?:(?:async )?def \w++ ?\(|class \w++ ?[:(]|import [\w., ]++$|from [\w.]++ import "
    r"|@\w|\w[\w, ]{0,80}+= ?\S|print\()",
    re.MULTILINE,
)
# Inline code, an indented block, or a function after a colon.
_IN_PROSE = re.compile(
    r"(?<!`)`++([^`]++)`++|(?<=\n\n)(?:(?: {4}|\t)[^\n]*+\n*+)++"
    r"|(?<=: )def [^\n]++(?:\n++[ \t][^\n]*+)*+"
)
_DEFINED = re.compile(r"^[ \t]*+(?:async )?(?:def|class) (\w++)", re.MULTILINE)
_ELISION = re.compile(
    r"^[ \t]*+(?:\.\.\.[ \t]*+(?:#|$)"
    r"|# ?(?:\.\.\.|\(?rest of (?:\w+ )?(?:code|function)|same as (?:before|above)))",
    re.M | re.I,
)
_CORRECTS = re.compile(
    r"\b(?:correct(?:ed|ion)|(?:the|a) correct|fix(?:ed)?|revised|updated|final|wait|oops|actually|replace)\b"
    r"|\b(?:my|a) (?:mistake|bug) (?:in|above)|\bapolog|\btoo slow|\ball together"
    r"|\b(?:complete|full) (?:solution|code|program|implementation)|\bremov|\bclean",
    re.IGNORECASE,
)
_DIGRESSES = re.compile(
    r"\b(?:alternativ|optional|bonus|for (?:comparison|reference|testing)|(?:can|could|may|might) also"
    r"|if you(?:'d| would)? (?:want|prefer|need|like|wish)|another (?:way|approach|option|version|method)"
    r"|common (?:mistake|pitfall|error)|what not to|(?:do not|don't) (?:do|write))"
    r"|\b(?:this|the following) would be (?:wrong|incorrect)[*_]*+:\W*+\Z"
    r"|(?:^|\n|\. )\W*+(?:your|the) (?:original|old|buggy) (?:code|version|function)(?: was)?\W*+\Z"
    r"|\bthe bug (?:was|is) here\W*+\Z|\bnaive \w++ (?:would|will) (?:fail|be wrong)\W*+\Z"
    r"|\bvariant (?:for|with|that)\b|\bfor stress[- ]test|\bif you also (?:need|want)"
    r"|\bif you mean|(?:^|\n|\. )if [^.\n]{1,120}(?:instead|, use)\W*+\Z"
    r"|(?:^|\n)[^\w\n]*+(?:wrong|incorrect|bad|before|avoid this|why not this"
    r"|(?:with|using) (?:numpy|pandas|scipy|sympy))\W*+\Z",
    re.IGNORECASE,
)
_LEAD_IN_CHARACTERS = 300
_MOST_UNFENCED = 12


@dataclass(eq=False)
class Snippet:
    """`rule` names where it stands in the reply, and `lead_in` is the prose just before it."""

    written: str
    rule: str
    lead_in: str = ""
    cut_off: bool = False
    is_disowned: bool = False

    @property
    def is_python(self) -> bool:
        """Whether the reply itself marks it as code that may be Python."""
        return self.rule in ("python_block", "untagged_block")

    @property
    def starts_the_reply(self) -> bool:
        return self.rule in ("whole_reply", "before_fence")

    @cached_property
    def code(self) -> str:
        return dedented(self.written)

    @cached_property
    def _valid_start(self) -> tuple[str, ast.Module] | None:
        return valid_start(self.code)

    @cached_property
    def valid_code(self) -> str:
        """Less any broken end, such as a sentence, a console session or half an example."""
        return self._valid_start[0] if self._valid_start else ""

    @property
    def is_valid(self) -> bool:
        return self.valid_code == self.code

    @cached_property
    def statements(self) -> list[Statement]:
        found = self._valid_start
        return statements_of(*found) if found and does_something(found[1]) else []

    @cached_property
    def defines(self) -> set[str]:
        return set(definitions_in(one for one in self.statements if not one.is_stub))

    @cached_property
    def assigns(self) -> set[str]:
        others = (
            one for one in self.statements if not (one.is_definition or one.is_import or one.is_main_guard)
        )
        return {name for one in others for name in one.binds}

    @cached_property
    def providers(self) -> dict[str, list[Statement]]:
        """For each name that another snippet could take from this one, the statements that make it."""
        providers: dict[str, list[Statement]] = {}
        fixed = {name for one in self.statements if one.is_definition or one.is_import for name in one.binds}
        # An example's variable, such as `list = [1, 2]`, must not take the place of a built-in.
        variables = self.assigns - fixed - BUILTINS
        for one in self.statements:
            names = one.binds if one.is_definition or one.is_import else (one.binds | one.changes) & variables
            for name in () if one.is_stub or one.is_main_guard else names:
                providers.setdefault(name, []).append(one)
        return providers

    @cached_property
    def broken_definitions(self) -> set[str]:
        return set(_DEFINED.findall(self.code, len(self.valid_code))) - self.defines

    @cached_property
    def corrects(self) -> bool:
        return bool(_CORRECTS.search(self.lead_in))

    @cached_property
    def digresses(self) -> bool:
        """Whether it is offered beside the answer: "Alternatively, ...", "A common mistake is ..."."""
        return bool(_DIGRESSES.search(self.lead_in)) and not self.corrects

    @cached_property
    def elides(self) -> bool:
        return bool(_ELISION.search(self.code))

    @cached_property
    def lines(self) -> frozenset[str]:
        return frozenset(line.partition("#")[0].strip() for line in self.code.split("\n")) - {""}


def snippets_of(text: str, *, truncated: bool) -> list[Snippet]:
    """In the order of the reply, each only where it last appears."""
    blocks = fenced_blocks(text)
    if blocks and re.search("\"\"\"|'''", text[: blocks[0].start]) and parsed(text):
        blocks = []
    for count, (before, block) in enumerate(pairwise(blocks), 1):
        if starts_another_turn(text[before.end : block.start]):
            del blocks[count:]
            break
    fenced = [
        _of_block(text, block, before, truncated)
        for before, block in zip([None, *blocks], blocks, strict=False)
    ]
    kept: dict[str, Snippet] = {}
    size = 0
    for snippet in reversed([*_outside_fences(text, blocks), *fenced]):
        if len(kept) == MAX_SNIPPETS or size > MAX_CHARACTERS:
            break
        if snippet.written.strip() and kept.setdefault(snippet.written, snippet) is snippet:
            size += len(snippet.written)
    return list(reversed(kept.values()))


def _of_block(text: str, block: Block, before: Block | None, truncated: bool) -> Snippet:
    code, language = block.code(text), block.language
    if not language and (tag := _TAG_ON_ITS_OWN_LINE.match(code)):
        code, language = code[tag.end() :], "python"
    rule = "python_block" if language in PYTHON_TAGS else "other_block" if language else "untagged_block"
    lead_in = text[max(before.end if before else 0, block.start - _LEAD_IN_CHARACTERS) : block.start]
    # The last two paragraphs: a heading and a sentence, say. Earlier ones are about the block before.
    paragraphs = re.split(r"\n\s*\n", lead_in.rstrip().rpartition("```")[0].strip())
    # After another block, "This is wrong:" may be said of that one.
    is_disowned = before is None and denies(lead_in)
    return Snippet(code, rule, "\n".join(paragraphs[-2:]), truncated and not block.closed, is_disowned)


def _outside_fences(text: str, blocks: list[Block]) -> list[Snippet]:
    """A reply that continues its prompt's open fence begins with code, and its first fence closes that."""
    if blocks:
        text = text[: max(text.rfind(fence * 3, 0, blocks[0].start) for fence in "`~")]
    snippets = [Snippet(text, "before_fence" if blocks else "whole_reply")]
    if (wrapping := _OTHER_WRAPPING.search(text)) and not snippets[0].is_valid:
        end = _END_OF_WRAPPING.search(text, wrapping.end())
        return [Snippet(text[wrapping.end() : end.start() if end else None], "unfenced_code")]
    at = len(text) if len(text) > MAX_SOURCE_BYTES else len(snippets[0].valid_code)
    for _ in range(_MOST_UNFENCED):
        if not (start := _START_OF_CODE.search(text, at)):
            break
        among_prose = Snippet(text[start.start() :], "unfenced_code")
        at = start.start() + max(len(among_prose.valid_code), len(start[0]))
        if among_prose.statements:
            snippets.append(Snippet(among_prose.valid_code, "unfenced_code"))
    if blocks or len(text) > MAX_SOURCE_BYTES or any(one.statements for one in snippets):
        return snippets
    for found in islice(_IN_PROSE.finditer(text), MAX_SNIPPETS - _MOST_UNFENCED - 1):
        lead_in = text[max(0, found.start() - _LEAD_IN_CHARACTERS) : found.start()].rpartition("`")[2]
        if (in_prose := Snippet(found[1] or found[0], "unfenced_code", lead_in)).statements and not denies(
            lead_in
        ):
            snippets.append(in_prose)
    return snippets
