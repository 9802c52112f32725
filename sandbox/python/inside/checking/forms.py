"""The types that cross as plain data: how each is taken apart, and put together from parts that may lie."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from types import FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

from runstone.sandbox.python.inside.checking.mirror_type import MirrorType

Parts = list[Any]
_METHODS = (FunctionType, classmethod, staticmethod)


class Form(NamedTuple):
    """Each function is given the listed type first, so that no method of a subclass runs.

    A value that can change is made empty and then filled, so that it can hold itself and be filled again.
    A subclass of an `exact` type is no plain data: numpy would let it answer for every result made from it.
    """

    split: Callable[[Any, Any], Parts]
    make: Callable[[Any, Any, Parts], Any] = lambda base, kind, parts: base.__new__(kind, *parts)
    fill: Callable[[Any, Any, Parts], object] | None = None
    exact: bool = False


def _fields(*names: str) -> Form:
    return Form(lambda base, value: [getattr(base, name).__get__(value) for name in names])


def _items(base: Any, value: Any) -> Parts:
    return list(base.__iter__(value))


def _of_items(base: Any, kind: Any, parts: Parts) -> Any:
    return base.__new__(kind, parts)


def _empty(base: Any, kind: Any, parts: Parts) -> Any:
    return base.__new__(kind)


def _pairs(base: Any, value: Any) -> Parts:
    return list(chain.from_iterable(base.items(value)))


def _paired(parts: Parts) -> "zip[tuple[Any, Any]]":
    return zip(parts[::2], parts[1::2], strict=True)


def _fill_mapping(base: Any, value: Any, parts: Parts) -> None:
    base.clear(value)
    for key, item in _paired(parts):
        base.__setitem__(value, key, item)


def _fill_defaultdict(base: Any, value: Any, parts: Parts) -> None:
    base.default_factory.__set__(value, parts[0])
    _fill_mapping(base, value, parts[1:])


def _fill_array(base: Any, value: Any, parts: Parts) -> None:
    base.__setitem__(value, slice(None), base(parts[0], parts[1:]))


def _members(kind: type) -> Any:
    return type.__getattribute__(kind, "__dict__")


def _attributes(base: Any, value: Any) -> Parts:
    read, parts = object.__getattribute__, []
    with suppress(AttributeError):
        parts = _pairs(dict, read(value, "__dict__"))
    for kind in type(value).__mro__:
        for name, member in _members(kind).items():
            if type(member) is MemberDescriptorType and not name.startswith("__"):
                with suppress(AttributeError):
                    parts += name, read(value, name)
    return parts


def _fill_attributes(base: Any, value: Any, parts: Parts) -> None:
    for name in _attributes(base, value)[::2]:
        object.__delattr__(value, name)
    members = {name: member for kind in type(value).__mro__[::-1] for name, member in _members(kind).items()}
    for name, item in _paired(parts):
        # An attribute would hide the method of that name.
        if not (name.startswith("__") or isinstance(members.get(name), _METHODS)):
            object.__setattr__(value, name, item)


def _clock(*names: str) -> Form:
    def split(base: Any, value: Any) -> Parts:
        zone = value.tzinfo
        if zone is not None and full_name(type(zone)) not in FORMS:
            zone = sys.modules["datetime"].timezone(value.utcoffset())
        return [*(getattr(value, name) for name in names), zone, value.fold]

    return Form(split, lambda base, kind, parts: base.__new__(kind, *parts[:-1], fold=parts[-1]))


def _view(make: Callable[[Parts], Any]) -> Form:
    return Form(_items, lambda base, kind, parts: make(parts))


def _raised(base: Any, value: Any) -> Parts:
    arguments = base.__reduce__(value)[1]
    return [value.__cause__, dict(vars(value)), *arguments]


def _exception(base: Any, kind: Any, parts: Parts) -> Any:
    cause, attributes, *arguments = parts
    error = base.__new__(kind, *arguments)
    try:
        base.__init__(error, *arguments)
    except TypeError:
        BaseException.__init__(error, *arguments)
    object.__getattribute__(error, "__dict__").update(attributes)
    if cause is not None:
        object.__setattr__(error, "__cause__", cause)
    return error


_DAY, _TIME = ("year", "month", "day"), ("hour", "minute", "second", "microsecond")
_COLLECTION = Form(_items, _empty, lambda base, value, parts: base.__init__(value, parts))
_MAPPING = Form(_pairs, _empty, _fill_mapping)
_PRINTED = Form(lambda base, value: [base.__str__(value)], lambda base, kind, parts: base(*parts))
_KEYS = _view(lambda parts: dict.fromkeys(parts).keys())
_VALUES = _view(lambda parts: dict(enumerate(parts)).values())
_ITEMS = _view(lambda parts: dict(parts).items())

RECORD = Form(_attributes, _empty, _fill_attributes)
EXCEPTION = Form(_raised, _exception)
MEMBER = Form(lambda base, value: [value.value], lambda base, kind, parts: kind(*parts))
# By name, so that no module is imported before a value of its type crosses.
FORMS = {
    "builtins.int": Form(
        lambda base, value: [base.__format__(value, "x")],
        lambda base, kind, parts: base.__new__(kind, *parts, 16),
    ),
    "builtins.float": Form(lambda base, value: [base.__float__(value)]),
    "builtins.str": Form(lambda base, value: [base.__str__(value)]),
    "builtins.bytes": Form(lambda base, value: [base.decode(value, "latin-1"), "latin-1"]),
    "builtins.complex": _fields("real", "imag"),
    "builtins.range": _fields("start", "stop", "step"),
    "builtins.slice": _fields("start", "stop", "step"),
    "builtins.ellipsis": _fields(),
    "builtins.NotImplementedType": _fields(),
    "builtins.tuple": Form(_items, _of_items),
    "builtins.frozenset": Form(_items, _of_items),
    "builtins.list": _COLLECTION,
    "builtins.set": _COLLECTION,
    "builtins.dict": _MAPPING,
    "builtins.bytearray": Form(
        lambda base, value: [base.decode(value, "latin-1")],
        _empty,
        lambda base, value, parts: base.__init__(value, *parts, "latin-1"),
    ),
    "builtins.mappingproxy": Form(_pairs, lambda base, kind, parts: base(dict(_paired(parts)))),
    **dict.fromkeys(("builtins.dict_keys", "builtins.odict_keys"), _KEYS),
    **dict.fromkeys(("builtins.dict_values", "builtins.odict_values"), _VALUES),
    **dict.fromkeys(("builtins.dict_items", "builtins.odict_items"), _ITEMS),
    "collections.OrderedDict": _MAPPING,
    "collections.Counter": _MAPPING,
    "collections.defaultdict": Form(
        lambda base, value: [value.default_factory, *_pairs(base, value)], _empty, _fill_defaultdict
    ),
    "collections.deque": Form(
        lambda base, value: [value.maxlen, *_items(base, value)],
        _empty,
        lambda base, value, parts: base.__init__(value, parts[1:], parts[0]),
    ),
    **{f"collections.{name}": RECORD for name in ("ChainMap", "UserDict", "UserList", "UserString")},
    "types.SimpleNamespace": RECORD,
    "array.array": Form(
        lambda base, value: [value.typecode, *_items(base, value)],
        lambda base, kind, parts: base.__new__(kind, parts[0]),
        _fill_array,
    ),
    "decimal.Decimal": Form(_PRINTED.split),
    "fractions.Fraction": _fields("numerator", "denominator"),
    "datetime.date": _fields(*_DAY),
    "datetime.time": _clock(*_TIME),
    "datetime.datetime": _clock(*_DAY, *_TIME),
    "datetime.timedelta": _fields("days", "seconds", "microseconds"),
    "datetime.timezone": Form(lambda base, value: list(value.__getinitargs__())),
    "zoneinfo.ZoneInfo": _fields("key"),
    "re.Pattern": Form(_fields("pattern", "flags").split, lambda base, kind, parts: re.compile(*parts)),
    "uuid.UUID": _PRINTED,
    **{f"pathlib.{name}": _PRINTED for name in ("PosixPath", "PurePosixPath", "PureWindowsPath")},
    **{f"ipaddress.IPv{v}{name}": _PRINTED for v in "46" for name in ("Address", "Network", "Interface")},
}


def full_name(kind: type) -> str:
    module = str(kind.__module__)
    return f"{'pathlib' if module == 'pathlib._local' else module}.{kind.__name__}"


def is_exact(kind: type) -> bool:
    form = None if isinstance(kind, MirrorType) else FORMS.get(full_name(kind))
    return form is not None and form.exact


def form_of(kind: type) -> tuple[type, Form] | None:
    """The nearest ancestor that is plain data, and its form."""
    for base in kind.__mro__:
        if isinstance(base, MirrorType):
            # The other side chose its name, and can call it `builtins.int`.
            continue
        if form := FORMS.get(full_name(base)):
            return None if form.exact and base is not kind else (base, form)
        if base.__module__ == "builtins" and issubclass(base, BaseException):
            return base, EXCEPTION
    return None
