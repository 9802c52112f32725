"""Owners' JSON Schemas. A reference can point only within its schema, so nothing is ever fetched."""

from collections.abc import Hashable, Iterator
from decimal import MAX_PREC, Context, Decimal
from functools import lru_cache
from typing import Any, cast

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from runstone.engine.judging.candidate import InvalidJudgment, quoted, shortened
from runstone.engine.judging.reading.json_values import decoded

MAX_SCHEMA_CHARACTERS = 200_000

_EXACT = Context(prec=MAX_PREC)


def schema_fault(text: str) -> str | None:
    """Why the schema may not be published, if it may not."""
    if len(text) > MAX_SCHEMA_CHARACTERS:
        return f"is over the limit of {MAX_SCHEMA_CHARACTERS:,} characters"
    try:
        schema = decoded(text)
        if not isinstance(schema.get("$schema", ""), str):
            return "has a $schema that is not text"
        validator_for(schema, Draft202012Validator).check_schema(schema)
        root = Resource.from_contents(schema, DRAFT202012)
        for reference in _dangling(root, Registry().resolver_with_root(root)):
            return f"refers to {quoted(reference)}, which is not within it; no schema is ever fetched"
    except SchemaError as error:
        return f"is not a valid JSON Schema: at {error.json_path}, {shortened(error.message)}"
    except (ValueError, RecursionError, OverflowError) as error:
        return f"cannot be read: {error}"
    return None


def misfit(schema_text: str, value: Any) -> str | None:
    """Where the value breaks the schema. A schema can make this slow, so call it in a side process."""
    try:
        worst = best_match(_validator(schema_text).iter_errors(value))
    except (Unresolvable, RecursionError) as error:
        raise InvalidJudgment("The schema has a reference that leads nowhere, or only to itself.") from error
    except ArithmeticError:
        return "A number in the answer is too large to check against the schema."
    if worst is None:
        return None
    return f"The answer does not fit the schema at {shortened(worst.json_path)}: {shortened(worst.message)}"


@lru_cache(maxsize=8)
def _validator(text: str) -> Validator:
    schema = decoded(text)
    draft = validator_for(schema, Draft202012Validator)
    quicker = extend(draft, {"uniqueItems": _unique_items})  # type: ignore[no-untyped-call]
    return cast(Validator, quicker(schema, registry=Registry()))


def _unique_items(validator: Validator, wanted: bool, value: Any, _: Any) -> Iterator[ValidationError]:
    """The library compares each object with every other, which takes minutes for a long array."""
    if wanted and isinstance(value, list) and len(set(map(_frozen, value))) < len(value):
        yield ValidationError("an item of the array is repeated")


def _frozen(value: Any) -> Hashable:
    """With its kind, since true is not 1. A number goes by its digits: an answer could pick equal hashes."""
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("array", *map(_frozen, value))
    if isinstance(value, Decimal):
        return "number", str(value.normalize(_EXACT))
    return type(value).__name__, str(value)


def _dangling(resource: Resource[Any], resolver: Any) -> Iterator[str]:
    resolver = resolver.in_subresource(resource)
    for keyword in ("$ref", "$dynamicRef") if isinstance(resource.contents, dict) else ():
        if isinstance(reference := resource.contents.get(keyword), str):
            try:
                resolver.lookup(reference)
            except Unresolvable:
                yield reference
    for inner in resource.subresources():
        yield from _dangling(inner, resolver)
