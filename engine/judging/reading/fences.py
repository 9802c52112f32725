"""Fenced code blocks, found by line in one pass.

CommonMark's rules, loosened where models bend them: a fence may be indented by any amount, a fence
may open after a colon and a Python one at the end of any sentence, and the closing fence may be missing,
follow the last line or have a sentence after it.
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
    lines = _lines_with_a_fence(text)
    for start, line in lines:
        if opening := _OPENING.fullmatch(line):
            indent, fence, language = len(opening[1]), opening[2], opening[3]
        elif opening := _OPENING_AFTER_PROSE.search(line):
            indent, fence, language = 0, opening[1], opening[2]
        else:
            continue
        end = _end_of_code(lines, fence, indent)
        code_start = start + len(line) + 1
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


def _end_of_code(lines: Iterator[tuple[int, str]], fence: str, indent: int) -> int | None:
    trailing_fence = None
    for start, line in lines:
        closing = _CLOSING.fullmatch(line)
        if closing and closing[2].startswith(fence) and len(closing[1]) < indent + 4:
            return start
        if trailing_fence is None and line.rstrip().endswith(fence):
            trailing_fence = start + len(line.rstrip().rstrip(fence[0]))
    return trailing_fence
