"""Removing the reasoning that some models write before their answer."""

import re
from bisect import bisect_right

from runstone.engine.judging.reading.fences import fenced_blocks
from runstone.engine.judging.reading.programs import parsed

_TAG = r"(?:(?:seed:|mm:)?think(?:ing)?|thought)"
_OPENING = re.compile(
    rf"\s*+(?:<{_TAG}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|?>(?:analysis|thought))"
)
_CLOSING = re.compile(
    rf"</{_TAG}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<channel\|>|<\|channel\|>final<\|message\|>"
    rf"|assistantfinal"
)
_GAP = re.compile(r"[ \t]*+(?:\s*\n)?")
_CUES = ("think", "THINK", "thought", "channel", "assistantfinal")
_QUOTES = ("'", '"', "`")


def without_thinking(text: str) -> str:
    """What follows the last closing tag. A tag in quotes or in code is the answer's own text."""
    if not any(cue in text for cue in _CUES):
        return text
    if _OPENING.match(text) and (closings := _unquoted_closings(text)):
        # A draft may leave a fence open, so blocks count only once the first tag is behind us.
        text = _after(text, closings[0])
    text = _after_lone_closing(text)
    return "" if _OPENING.match(text) else text


def _after_lone_closing(text: str) -> str:
    closings = _unquoted_closings(text)
    if not closings or parsed(text) is not None:
        return text
    blocks = [block for block in fenced_blocks(text) if block.closed]
    starts = [block.start for block in blocks]
    for closing in reversed(closings):
        index = bisect_right(starts, closing.start()) - 1
        if index < 0 or blocks[index].end <= closing.start():
            return _after(text, closing)
    return text


def _unquoted_closings(text: str) -> list[re.Match[str]]:
    return [tag for tag in _CLOSING.finditer(text) if not _is_quoted(text, tag)]


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    before = text[tag.start() - 1 : tag.start()]
    return before in _QUOTES and text.startswith(before, tag.end()) and not text.startswith("```", tag.end())


def _after(text: str, tag: re.Match[str]) -> str:
    return _GAP.sub("", text[tag.end() :], count=1)
