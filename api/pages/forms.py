"""A posted form, as the request that the API would have been sent."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec

from runstone.api.request import ApiRequest
from runstone.engine.errors import InvalidInput

T = TypeVar("T")


async def filled_in(request: ApiRequest) -> dict[str, str]:
    """The fields that are not blank. A browser sends each line break as CRLF, whatever was typed."""
    form = await request.form()
    return {name: text.replace("\r\n", "\n") for name, text in form.items() if isinstance(text, str) and text}


def as_request(shape: type[T], fields: Mapping[str, object]) -> T:
    """Takes the fields that `shape` has, and holds them to its limits."""
    wanted = {name: fields[name] for name in getattr(shape, "__struct_fields__", ()) if name in fields}
    try:
        return msgspec.convert(wanted, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"The form is not valid: {error}") from None
