"""Which HTTP status stands for which refusal, for the server and the client alike."""

from runstone.engine import errors

REFUSALS: dict[int, type[errors.Refusal]] = {
    413: errors.TooLarge,
    400: errors.InvalidInput,
    401: errors.Unauthenticated,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.WrongState,
    429: errors.LimitReached,
    503: errors.Unavailable,
}


def status_of(refusal: errors.Refusal) -> int:
    return next((status for status, kind in REFUSALS.items() if isinstance(refusal, kind)), 409)
