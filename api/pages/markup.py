"""The only places where users' text becomes HTML."""

import re
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def markdown(text: str) -> Markup:
    """Raw HTML stays text, and an image becomes a link."""
    parser = _markdown_parser()
    tokens = parser.parse(text)
    for token in tokens:
        # A column's alignment is an inline style, which the content security policy forbids.
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def prose(message: str) -> Markup:
    """A message of Runstone's own, in which backticks mark a command."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


def breakable(name: str) -> Markup:
    """A browser breaks a line at a hyphen, and never at an underscore."""
    return Markup("_<wbr>").join(name.split("_"))


def python(source: str) -> Markup:
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers.python import PythonLexer

    # Every span ends on its own line, so the lines can be numbered, as a traceback cites them.
    lines = highlight(source, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)).split("\n")[:-1]
    return Markup("".join(f'<span class="line">{line}\n</span>' for line in lines))


@cache
def _markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
