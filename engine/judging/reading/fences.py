"""Fenced code blocks, found by line in one pass.

CommonMark's rules, loosened where models bend them: a fence may be indented by any amount, a fence
may open after a colon and a Python one at the end of any sentence, and the closing fence may be missing,
follow the last line or have a sentence after it. A fence in a Python string closes nothing.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

PYTHON_TAGS = frozenset({"python", "python3", "py", "py3"})

_OPENING = re.compile(r"([ \t>]*+(?:(?:[-*+]|[0-9]{1,9}[.)])[ \t]++)?)(`{3,}+|~{3,}+)[ \t{.]*+(\w*+)[^`]*")
_OPENING_AFTER_PROSE = re.compile(
    r"(?<!`)(`{3,}+)(py(?:thon)?3?|(?<=: ```)|(?<=:```))[ \t]*+$", re.IGNORECASE
)
_CLOSING = re.compile(r"([ \t>]*+)(`{3,}+|~{3,}+)(?:[ \t].*|</think(?:ing)?>.*)?")
_FENCE = re.compile("```|~~~")
_TRIPLE_QUOTE = re.compile("\"\"\"|'''")
_MOST_FENCES_IN_STRINGS = 8


class Block(NamedTuple):
    """`start` and `end` bound the code. `indent` is the fence's own, with any quote marks."""

    language: str
    start: int
    end: int
    indent: int
    closed: bool

    def code(self, text: str) -> str:
        code = text[self.start : self.end]
        return re.sub(rf"(?m)^[ \t>]{{1,{self.indent}}}", "", code) if self.indent else code


def fenced_blocks(text: str) -> list[Block]:
    """`text` must have LF line ends."""
    blocks = []
    lines = list(_lines_with_a_fence(text))
    at = 0
    while at < len(lines):
        start, line = lines[at]
        at += 1
        if opening := _OPENING.fullmatch(line):
            indent, fence, language = len(opening[1]), opening[2], opening[3]
        elif opening := _OPENING_AFTER_PROSE.search(line):
            indent, fence, language = 0, opening[1], opening[2]
        else:
            continue
        code_start = start + len(line) + 1
        if language.lower() in PYTHON_TAGS:
            at += _fences_in_strings(text, code_start, lines[at : at + _MOST_FENCES_IN_STRINGS + 1])
        end, at = _end_of_code(lines, at, fence, indent)
        blocks.append(Block(language.lower(), code_start, end or len(text), indent, end is not None))
    return blocks


def _lines_with_a_fence(text: str) -> Iterator[tuple[int, str]]:
    end = 0
    while fence := _FENCE.search(text, end):
        start = text.rfind("\n", 0, fence.start()) + 1
        end = text.find("\n", fence.end())
        if end < 0:
            end = len(text)
        yield start, text[start:end]


def _fences_in_strings(text: str, position: int, lines: list[tuple[int, str]]) -> int:
    """How many of the coming fences are in triple-quoted strings. None, if a string never ends."""
    open_quote = None
    for count, (start, _) in enumerate(lines):
        for quote in _TRIPLE_QUOTE.findall(text, position, start):
            open_quote = None if quote == open_quote else open_quote or quote
        if open_quote is None:
            # Fences in a string come in pairs. One alone is the block's own end, after a stray quote.
            return 0 if count % 2 else count
        position = start
    return 0


def _end_of_code(lines: list[tuple[int, str]], at: int, fence: str, indent: int) -> tuple[int | None, int]:
    """Where the code ends, if it does, and the first line that is not part of the block."""
    trailing_fence = None
    for index in range(at, len(lines)):
        start, line = lines[index]
        closing = _CLOSING.fullmatch(line)
        if closing and closing[2].startswith(fence) and len(closing[1]) < indent + 4:
            return start, index + 1
        opening = _OPENING.fullmatch(line)
        if (
            opening
            and opening[2] == fence
            and len(opening[1]) <= indent
            and opening[3].lower() in PYTHON_TAGS
        ):
            # The block was never closed, and the next one starts here.
            return trailing_fence or start, index
        if trailing_fence is None and line.rstrip().endswith(fence):
            trailing_fence = start + len(line.rstrip().rstrip(fence[0]))
    return trailing_fence, len(lines)
