"""`json`: the answer is JSON that fits the schema, and equals `expected` if there is one."""

import json
from collections.abc import Iterator
from typing import Any, ClassVar

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.judging.candidate import ReadAnswer, quoted, shortened
from runstone.engine.judging.judges.comparing import ComparingJudge


class JsonJudge(ComparingJudge, frozen=True, tag="json"):
    schema: dict[str, Any] | None = None

    version: ClassVar[int] = 2
    expects_json: ClassVar[bool] = True

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        from runstone.engine.judging.schemas import schema_fault

        if self.schema is not None and (fault := schema_fault(self._schema_text())):
            yield f"judge.schema {fault}"

    def case_faults(self, case: Case) -> Iterator[str]:
        if case.expected is not None or case.also_accepted:
            yield from super().case_faults(case)

    def expected_fault(self, expected: str, case: Case) -> str | None:
        from runstone.engine.judging.reading.json_values import json_fault

        return (fault := json_fault(expected)) and f"{quoted(expected)} is not JSON: {fault}"

    def answer_request(self, case: Case) -> str:
        if self.schema is None:
            return "Reply with JSON."
        return f"Reply with JSON that fits this JSON Schema:\n{self._schema_text()}"

    def read(self, reply: str, question: Case) -> ReadAnswer:
        from runstone.engine.judging.reading.json_values import json_in

        return json_in(reply)

    def difference_from_all(self, answer: str, case: Case) -> str | None:
        from runstone.engine.judging.reading.json_values import decoded
        from runstone.engine.judging.side_process import require_side_process

        try:
            value = decoded(answer)
        except ValueError as error:
            return f"The answer is not valid JSON: {error}."
        if self.schema is not None:
            require_side_process()
            from runstone.engine.judging.schemas import misfit

            if reason := misfit(self._schema_text(), value):
                return reason
        return None if case.expected is None else super().difference_from_all(answer, case)

    def difference(self, answer: str, expected: str) -> str | None:
        from runstone.engine.judging.reading.json_values import decoded

        return next(_differences(decoded(answer), decoded(expected), "$"), None)

    def _schema_text(self) -> str:
        # Sorted, as the log stores it, so that a prompt is the same before and after publishing.
        return json.dumps(self.schema, ensure_ascii=False, sort_keys=True)


def _differences(got: Any, wanted: Any, path: str) -> Iterator[str]:
    if isinstance(got, dict) and isinstance(wanted, dict):
        for key in wanted | got:
            if key not in got or key not in wanted:
                yield f"At {shortened(path)}: {quoted(key)} is {'not expected' if key in got else 'missing'}."
            else:
                yield from _differences(got[key], wanted[key], f"{path}.{key}")
    elif isinstance(got, list) and isinstance(wanted, list) and len(got) == len(wanted):
        for index, pair in enumerate(zip(got, wanted, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif got != wanted or isinstance(got, bool) != isinstance(wanted, bool):
        shown = (shortened(json.dumps(value, ensure_ascii=False, default=float)) for value in (wanted, got))
        yield "At {}: expected {}, got {}.".format(shortened(path), *shown)
