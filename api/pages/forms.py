"""A posted form, as the request that the API would have been sent."""

import math
from collections.abc import Mapping
from hashlib import sha256
from typing import TypeVar, cast

import msgspec

from runstone.api.pages.formats import words
from runstone.api.plain_words import in_plain_words
from runstone.api.request import ApiRequest
from runstone.engine.errors import InvalidInput

T = TypeVar("T")

_LABELS = {"user": "User name", "max_cost_usd": "Cost cap"}


async def filled_in(request: ApiRequest) -> dict[str, str]:
    """The fields that are not blank. A browser sends each line break as CRLF, whatever was typed."""
    form = await request.form()
    return {name: text.replace("\r\n", "\n") for name, text in form.items() if isinstance(text, str) and text}


async def resubmission_key(request: ApiRequest) -> str | None:
    """The same for a form that a reload sends again, since each page gives its forms a new `form_token`."""
    return sha256(await request.body()).hexdigest() if "form_token" in await request.form() else None


def as_request(shape: type[T], fields: Mapping[str, object]) -> T:
    """Takes the fields that `shape` has, and holds them to its limits."""
    values = {}
    for field in msgspec.structs.fields(cast("type[msgspec.Struct]", shape)):
        label = _LABELS.get(field.name) or words(field.name)
        if field.name not in fields:
            if field.required:
                raise InvalidInput(f"{label} is needed.")
            continue
        given = fields[field.name]
        if isinstance(given, str) and _is_number(msgspec.inspect.type_info(field.type)):
            given = _as_number(given)
        try:
            values[field.name] = msgspec.convert(given, field.type, strict=False)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"{label} {in_plain_words(str(error))}.") from None
    try:
        return shape(**values)
    except ValueError as error:
        raise InvalidInput(f"The form is not valid: {error}.") from None


def _is_number(kind: msgspec.inspect.Type) -> bool:
    if isinstance(kind, msgspec.inspect.UnionType):
        return any(map(_is_number, kind.types))
    if isinstance(kind, msgspec.inspect.Metadata):
        return _is_number(kind.type)
    return isinstance(kind, msgspec.inspect.IntType | msgspec.inspect.FloatType)


def _as_number(text: str) -> float | str:
    """A browser sends `.5`, `1e3` and `007` as they were typed, and JSON has no such spellings."""
    try:
        number = float(text)
    except ValueError:
        return text
    return number if math.isfinite(number) else "not a number"
