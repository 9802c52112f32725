"""promptfoo's tests: variables for a prompt, and assertions on the reply."""

import re
from collections import Counter
from typing import Any

from runstone.engine.authoring.cells import as_text
from runstone.engine.authoring.importing.draft import Draft
from runstone.engine.authoring.problems import Problems
from runstone.engine.authoring.rows import FileRow, named_fields
from runstone.engine.errors import InvalidInput
from runstone.engine.judging.candidate import quoted
from runstone.engine.judging.judges import ContainsJudge, ExactJudge, Judge, RegexJudge

EXPECTED = "__expected"
TEMPLATE = "__template"

_JUDGES: dict[str, Judge] = {
    "equals": ExactJudge(),
    "contains": ContainsJudge(),
    "icontains": ContainsJudge(case_sensitive=False),
    "regex": RegexJudge(),
}
# Any other text, even one with a colon, is to be equalled.
_ASSERTION = re.compile(
    r"((?:not-)?(?:equals|i?contains(?:-[a-z]+)?|regex|starts-with|is-(?:json|sql|xml|html|refusal|valid[a-z-]+)"
    r"|(?:llm|model|context|answer|select)-[a-z-]+|javascript|fn|eval|python|ruby|file|webhook|grade|g-eval"
    r"|similar|levenshtein|rouge-n|bleu|gleu|meteor|factuality|classifier|moderation|cost|latency|perplexity))"
    r"(?:\([\d.]+\))?(?::(.*))?",
    re.DOTALL,
)
_BARE_ASSERTION = re.compile(r"(?:not-)?(?:is|contains)-.*")


def tests_within(config: dict[str, Any]) -> list[Any] | None:
    tests = config.get("tests")
    if not (isinstance(tests, list) and tests and isinstance(tests[0], dict) and "vars" in tests[0]):
        return None
    shared, prompts = config.get("defaultTest", {}), config.get("prompts", [])
    prompts = [prompts] if isinstance(prompts, str) else prompts
    # Several prompts, a file, a chat or a template with logic in it gives "", which no import takes.
    is_plain = len(prompts) == 1 and "{{" in prompts[0] and not re.search(r"\A\s*\[|\{%", prompts[0])
    return [
        {
            **test,
            "vars": shared.get("vars", {}) | test.get("vars", {}),
            "assert": shared.get("assert", []) + test.get("assert", []),
            TEMPLATE: prompts[0] if is_plain else "" if prompts else None,
        }
        for test in tests
    ]


def flattened_test(fields: dict[str, Any]) -> dict[str, Any]:
    """A test in the form of promptfoo's tables, with one assertion. Any other row is returned as it is."""
    if isinstance(fields.get("vars"), dict) and isinstance(fields.get("assert"), list):
        assertions = [_as_a_cell(each) for each in fields["assert"]]
        kept = {name: fields[name] for name in (TEMPLATE, "metadata") if name in fields}
        fields = named_fields(fields["vars"]) | kept
    else:
        assertions = [fields.pop(name) for name in list(fields) if re.fullmatch(rf"{EXPECTED}\d*", name)]
    if assertions and any(str(value).startswith("file://") for value in fields.values()):
        raise InvalidInput("a variable names a file; put its text there")
    if len(assertions) > 1:
        raise InvalidInput(
            f"it has {len(assertions)} assertions, and a case has one: {quoted(str(assertions))}"
        )
    return fields | {EXPECTED: assertions[0]} if assertions else fields


def template_of(rows: list[FileRow], variables: list[str]) -> str | None:
    """None where the variables' own names say which is the question."""
    template = rows[0].fields.get(TEMPLATE)
    if template:
        return as_text(template, "prompts")
    if template is None and not {"question", "prompt", "query"}.isdisjoint(variables):
        return None
    example = " ".join(f"{{{{{name}}}}}" for name in variables)
    if template is None and len(variables) == 1:
        return example
    first = next(str(row.fields[EXPECTED]) for row in rows if EXPECTED in row.fields)
    raise InvalidInput(
        f"these tests, with assertions such as {quoted(first)}, need the one prompt that they fill in. "
        f"Give it as in --template '{example}'"
    )


def assertion_in(cell: str) -> tuple[str, list[str]]:
    """Its type, and the values of which one must hold."""
    found = _ASSERTION.fullmatch(cell.strip())
    if not found or (found[2] is None and not _BARE_ASSERTION.fullmatch(found[1])):
        return "equals", [cell]
    kind, value = found[1], (found[2] or "").strip()
    if kind.removesuffix("-any") not in _JUDGES:
        raise InvalidInput(f"the assertion {quoted(kind)} has no judge here, as {', '.join(_JUDGES)} have")
    return kind.removesuffix("-any"), [v.strip() for v in value.split(",")] if kind.endswith("-any") else [
        value
    ]


def choose_judge(draft: Draft, kinds: list[str], unreadable: Problems) -> None:
    """`kinds` are the types of the cases' assertions."""
    usual = Counter(kinds).most_common(1)[0][0]
    draft.kind, draft.judge = "promptfoo tests", _JUDGES[usual]
    for kind, place in zip(kinds, draft.places, strict=True):
        if kind != usual:
            unreadable.add(
                place, f"its assertion is {kind!r}, most are {usual!r}, and a challenge has one judge"
            )


def _as_a_cell(assertion: Any) -> str:
    if not isinstance(assertion, dict) or assertion.get("transform"):
        raise InvalidInput("an assertion must have a type and a value, and no transform")
    kind, value = str(assertion.get("type")), assertion.get("value", "")
    if isinstance(value, list) and kind.endswith("-any") and not any("," in str(item) for item in value):
        value = ",".join(map(str, value))
    if kind.removesuffix("-any") not in _JUDGES or not isinstance(value, str):
        raise InvalidInput(
            f"the assertion {quoted(kind)} has no judge here, as {', '.join(_JUDGES)} have for a text"
        )
    return f"{kind}:{value}"
