"""Data sets that nest their rows or their fields, laid out flat under the usual column names."""

from typing import Any

from runstone.engine.authoring.cells import unpacked
from runstone.engine.authoring.importing import promptfoo
from runstone.engine.authoring.rows import named_fields
from runstone.engine.errors import InvalidInput

METADATA = "metadata."


def rows_within(document: dict[str, Any]) -> list[Any] | None:
    """The rows of a JSON or YAML document, where its layout is one that spreads a question over levels."""
    try:
        return promptfoo.tests_within(document) or _squad(document) or _drop(document) or _big_bench(document)
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidInput(
            f"its layout is known, but a part is missing or of another type: {error}"
        ) from None


def flattened(fields: dict[str, Any]) -> dict[str, Any]:
    fields = promptfoo.flattened_test(fields)
    # ARC, CommonsenseQA and OpenBookQA.
    if isinstance(question := fields.get("question"), dict) and "stem" in question:
        fields |= named_fields(question) | {"question": question["stem"]}
        del fields["stem"]
    # TruthfulQA and BIG-bench mark each choice.
    for column in ("mc1_targets", "target_scores"):
        if isinstance(marks := unpacked(fields.get(column)), dict):
            del fields[column]
            fields.pop("target", None)
            fields |= _right_and_wrong(marks)
    if isinstance(metadata := unpacked(fields.get("metadata")), dict):
        del fields["metadata"]
        fields |= {METADATA + name: value for name, value in named_fields(metadata).items()}
    return fields


def _right_and_wrong(marks: dict[str, Any]) -> dict[str, Any]:
    choices, labels = marks.get("choices"), marks.get("labels")
    pairs = list(
        zip(choices, labels, strict=False)
        if isinstance(choices, list) and isinstance(labels, list)
        else marks.items()
    )
    right = [choice for choice, mark in pairs if mark in ("1", "1.0", True)]
    if len(right) != 1:
        raise InvalidInput(f"{len(right)} of its choices are marked as right, and a case needs one")
    return {"correct_answer": right[0], "incorrect_answers": [c for c, _ in pairs if c != right[0]]}


def _squad(document: dict[str, Any]) -> list[Any] | None:
    articles = document.get("data")
    if not (
        isinstance(articles, list)
        and articles
        and isinstance(articles[0], dict)
        and "paragraphs" in articles[0]
    ):
        return None
    return [
        {"title": article.get("title"), "context": paragraph["context"]}
        | {name: asked.get(name) for name in ("id", "question", "answers")}
        for article in articles
        for paragraph in article["paragraphs"]
        for asked in paragraph["qas"]
    ]


def _drop(document: dict[str, Any]) -> list[Any] | None:
    first = next(iter(document.values()), None)
    if not (isinstance(first, dict) and "qa_pairs" in first):
        return None
    return [
        {
            "id": asked.get("query_id"),
            "passage": section["passage"],
            "question": asked["question"],
            "answers": [asked["answer"], *asked.get("validated_answers", ())],
        }
        for section in document.values()
        for asked in section["qa_pairs"]
    ]


def _big_bench(document: dict[str, Any]) -> list[Any] | None:
    if not (document.get("task_prefix") and "examples" in document):
        return None
    return [{"preamble": document["task_prefix"], **example} for example in document["examples"]]
