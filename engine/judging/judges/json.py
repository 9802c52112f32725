"""`json`: the answer is JSON that fits the schema, and equals `expected` if there is one."""

from typing import Any, ClassVar

import msgspec

from runstone.engine.judging.candidate import shortened
from runstone.engine.judging.judges.comparing import ComparingJudge


class JsonJudge(ComparingJudge, frozen=True, tag="json"):
    schema: dict[str, Any] | None = None

    version: ClassVar[int] = 2

    def difference(self, answer: str, expected: str) -> str | None:
        try:
            same = msgspec.json.decode(answer) == msgspec.json.decode(expected)
        except msgspec.DecodeError:
            same = False
        return None if same else f"Expected {shortened(expected)}, got {shortened(answer)}."
