"""The parser's place among the tokens."""

from collections.abc import Iterable

from runstone.engine.judging.maths.syntax import Unreadable
from runstone.engine.judging.maths.tokens import Token

_END = Token("end", "")


class TokenCursor:
    def __init__(self, tokens: Iterable[Token]) -> None:
        self.tokens = list(tokens)
        self.at = 0

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.at + ahead] if self.at + ahead < len(self.tokens) else _END

    def take(self) -> Token:
        token = self.peek()
        if token is _END:
            raise Unreadable
        self.at += 1
        return token

    def accept(self, *signs: str) -> str | None:
        """Takes the next token if it is one of these."""
        return self.take().text if self.peek().text in signs else None

    def expect(self, *signs: str) -> str:
        if sign := self.accept(*signs):
            return sign
        raise Unreadable

    def split_off_digit(self) -> None:
        """In `\\frac12` and `\\log_23`, a digit is an argument by itself."""
        token = self.peek()
        if token.kind == "number" and len(token.text) > 1 and token.text.isdigit():
            self.tokens[self.at : self.at + 1] = [
                Token("number", token.text[0]),
                Token("number", token.text[1:]),
            ]

    def take_verbatim(self) -> str:
        """The text of the next token or `{group}`, such as a subscript, which names and has no value."""
        if not self.accept("{"):
            return self.take().text
        texts, depth = [], 1
        while depth := depth + {"{": 1, "}": -1}.get(text := self.take().text, 0):
            texts.append(text.strip("{}"))
        return "".join(texts)
