"""Showing one step in a terminal: what was asked, what was answered, and how it was judged."""

from runstone.api.views.steps import StepDetail
from runstone.cli.output import quote, say


def print_step(detail: StepDetail) -> None:
    """Leaves out whatever the step lacks, or the reader may not see."""
    step, ran = detail.step, detail.step.sandbox
    parts = [
        *((turn.role.capitalize(), turn.content) for turn in detail.earlier_turns),
        ("Prompt", step.prompt),
        ("Reasoning", step.reasoning),
        ("Reply", step.answer),
        *(("Tool call", f"{call.name}({call.arguments})") for call in step.tool_calls),
        ("Program", detail.source or detail.program),
        ("Input", detail.input if ran else None),
        ("Check", detail.check),
        ("Stdout", ran.stdout if ran else None),
        ("Stderr", ran.stderr or None if ran else None),
        ("Read as the answer", step.extracted),
        ("Expected", detail.expected),
        *(("Also accepted", other) for other in detail.also_accepted),
        *(("Mark", f"{mark.name}: {mark.level}. {mark.reason}") for mark in step.breakdown),
        ("Reason", step.error.message or step.error.code if step.error else step.reason),
    ]
    for heading, text in parts:
        if text is not None:
            quote(heading, text)
    if step.answer is None and not step.error:
        say("The prompt and the reply are private, or have been erased.")
    outcome = "unscored" if step.score is None else f"{step.verdict}, score {step.score:g}"
    say(f"\nStep {step.step}, case {step.case_id}: {outcome}")
