"""`tool_calls`: the reply makes the expected calls, with accepted arguments."""

from collections.abc import Iterator
from typing import ClassVar

import msgspec
from msgspec.structs import replace

from runstone.engine.domain.case import Blueprint, Case
from runstone.engine.domain.generation import Reply, ToolCall
from runstone.engine.domain.verdict import Verdict
from runstone.engine.judging.candidate import Candidate, accepted, quoted, rejected
from runstone.engine.judging.expected_calls import calls_difference, expected_calls, first_accepted
from runstone.engine.judging.instruments import Instruments
from runstone.engine.judging.judges.base import BaseJudge, Evidence


class ToolCallsJudge(BaseJudge, frozen=True, tag="tool_calls"):
    # Whether texts are compared without their letter case, spaces and separators.
    normalize: bool = False

    version: ClassVar[int] = 2
    reads_tool_calls: ClassVar[bool] = True
    expects_json: ClassVar[bool] = True

    def faults(self, blueprint: Blueprint) -> Iterator[str]:
        if blueprint.sandboxed:
            yield 'the tool_calls judge runs no program; set blueprint.sandbox_type = "none"'

    def case_faults(self, case: Case) -> Iterator[str]:
        offered = [tool.function.name for tool in case.tools]
        if not offered:
            yield "the tool_calls judge needs tools for the model to call"
        if len(set(offered)) < len(offered):
            yield "two tools have the same name"
        for text in (case.expected or "", *case.also_accepted):
            try:
                unknown = [call.name for call in expected_calls(text) if call.name not in offered]
            except ValueError as problem:
                yield f'expected must be calls, as in [{{"name": "add", "arguments": {{"a": 1}}}}]: {problem}'
            else:
                if unknown and offered:
                    yield f"expected calls {quoted(unknown[0])}, which is not among the tools"

    def expected_replies(self, case: Case) -> list[Reply]:
        calls = tuple(
            ToolCall(f"call_{n}", call.name, msgspec.json.encode(first_accepted(call.arguments)).decode())
            for n, call in enumerate(expected_calls(case.expected or ""))
        )
        return [Reply("" if calls else "None of the tools fits.", tool_calls=calls)]

    async def verdict(self, evidence: Evidence, instruments: Instruments) -> Verdict:
        from runstone.engine.judging.aside import here_or_aside

        case, candidate = evidence.case, evidence.candidate
        # Each call is compared with each expected one.
        size = sum(len(call.arguments) for call in candidate.tool_calls) * len(candidate.tool_calls)
        texts = (case.expected or "", *case.also_accepted)
        return await here_or_aside(evidence.slug, size, _verdict, candidate, texts, self.normalize)


def _verdict(candidate: Candidate, texts: tuple[str, ...], normalize: bool) -> Verdict:
    calls = candidate.tool_calls
    differences = [calls_difference(calls, expected_calls(text), normalize) for text in texts]
    if calls:
        verdict = accepted() if None in differences else rejected(candidate, differences[0] or "")
        written = "\n".join(f"{call.name}({call.arguments})" for call in calls)
        return replace(verdict, extracted=written, rule="tool_call")
    # Where no call is the right answer, silence or a reply that was cut off has not given it.
    if None in differences and candidate.text.strip() and not candidate.truncated:
        return accepted()
    return rejected(candidate, "The reply calls no tool.", "no_answer")
