"""An episode's steps as the rows of one flat table."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator

from runstone.api.platform import Platform
from runstone.api.services import steps
from runstone.api.views.common import as_dollars
from runstone.api.views.steps import Step
from runstone.engine.catalog.assignment import creation_of
from runstone.engine.domain.episode.layout import Layout
from runstone.engine.domain.privacy import Access

StepRow = dict[str, object]

# A `dict` or `list` is JSON, which the flat formats hold as text.
COLUMNS: dict[str, type] = {
    "episode": str,
    "challenge": str,
    "challenge_version": int,
    "model": str,
    "harness": str,
    "skill": str,
    "step": int,
    "repeat": int,
    "task": int,
    "case_id": str,
    "visibility": str,
    "verdict": str,
    "passed": bool,
    "score": float,
    "extracted": str,
    "expected": str,
    "prompt": str,
    "reply": str,
    "reasoning": str,
    "tool_calls": list,
    "reason": str,
    "error": str,
    "sandbox_status": str,
    "finish_reason": str,
    "turns": int,
    "harness_failure": str,
    "input_tokens": int,
    "output_tokens": int,
    "cost_usd": float,
    "latency_ms": int,
    "tags": dict,
}
TAG_COLUMNS = 200


async def columns_of(platform: Platform, access: Access) -> dict[str, type]:
    """The commonest tags that the reader may see have a column each, as well as their place in `tags`."""
    cases = await steps.cases_by_id(platform, access)
    seen = filter(access.sees_case, cases.values())
    names = await asyncio.to_thread(Counter, (name for case in seen for name in case.tags))
    return COLUMNS | {f"tags.{name}": str for name in sorted(dict(names.most_common(TAG_COLUMNS)))}


async def step_rows(
    platform: Platform, access: Access, columns: dict[str, type]
) -> AsyncIterator[list[StepRow]]:
    """A few at a time, each with every column in order."""
    spec = access.summary.spec
    layout = Layout((await creation_of(platform.log, access.summary.id)).task_sizes, spec.repeats)
    blank = dict.fromkeys(columns) | {
        "episode": access.summary.id,
        "challenge": spec.challenge.slug,
        "challenge_version": spec.challenge.version,
        "model": spec.model,
        "harness": spec.harness and f"{spec.harness.name}@{spec.harness.version}",
        "skill": spec.skill and f"{spec.skill.name}@{spec.skill.version}",
    }
    counted_draw = None
    async for some in steps.in_order(platform, access):
        rows: list[StepRow] = []
        for step in some:
            repeat, task = divmod(draw := layout.draw_of(step.step), layout.tasks)
            row = blank | _outcome(step) | {"repeat": repeat + 1, "task": task}
            tags = {f"tags.{name}": value for name, value in (step.tags or {}).items()}
            row |= {column: value for column, value in tags.items() if column in columns}
            # One call answers all of a task's cases, and a rejudging makes none.
            if (usage := step.usage) and draw != counted_draw and spec.rejudges is None:
                counted_draw = draw
                row |= {
                    "input_tokens": usage.input_tokens,
                    "output_tokens": usage.output_tokens,
                    "cost_usd": as_dollars(usage.cost_nanodollars),
                    "latency_ms": usage.latency_ms,
                }
            rows.append(row)
        yield rows


def _outcome(step: Step) -> StepRow:
    return {
        "step": step.step,
        "case_id": step.case_id,
        "visibility": step.visibility,
        "verdict": step.verdict,
        "passed": step.passed,
        "score": step.score,
        "extracted": step.extracted,
        "expected": step.expected,
        "prompt": step.prompt,
        "reply": step.answer,
        "reasoning": step.reasoning,
        "tool_calls": step.tool_calls or None,
        "reason": step.error.message if step.error else step.reason,
        "error": step.error and step.error.code,
        "sandbox_status": step.sandbox and step.sandbox.status,
        "finish_reason": step.usage and step.usage.finish_reason,
        "turns": step.turns,
        "harness_failure": step.harness_failure,
        "tags": step.tags,
    }
