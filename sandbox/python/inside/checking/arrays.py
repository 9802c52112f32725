"""numpy's arrays, scalars and dtypes as plain data: a description, then bytes or items. Never a pickle."""

import sys
from ast import literal_eval
from binascii import a2b_base64, b2a_base64
from functools import lru_cache
from importlib import import_module
from typing import Any

from runstone.sandbox.python.inside.checking.forms import Form, Parts

# Sharing measures a value by its parts, so a large array must have many.
_PART_CHARACTERS = 256
_SIZED = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
_SCALARS = f"""{_SIZED} bool bool_ longlong ulonglong longdouble clongdouble float128 complex256 datetime64
timedelta64 str_ bytes_ void record"""
_DTYPES = f"""{_SIZED.title().replace("Uint", "UInt")} Bool LongLong ULongLong LongDouble CLongDouble
DateTime64 TimeDelta64 Str Bytes Void Object String"""


def _numpy() -> Any:
    return sys.modules.get("numpy") or import_module("numpy")


def _described(dtype: Any) -> Any:
    """As in a .npy file, which has no word for the strings of any length."""
    if dtype.kind == "T":
        return "T"
    return dtype.str if dtype.names is None else _numpy().lib.format.dtype_to_descr(dtype)


@lru_cache(maxsize=256)
def _read(description: str) -> tuple[Any, ...]:
    dtype, *rest = literal_eval(description)
    return _numpy().lib.format.descr_to_dtype(dtype), *rest


def array_parts(value: Any) -> Parts:
    array = _numpy().asarray(value)
    flags = array.flags
    order = "F" if flags.f_contiguous and not flags.c_contiguous else "C"
    description = repr((_described(array.dtype), array.shape, order, flags.writeable))
    if array.dtype.hasobject:
        return [description, *array.ravel().tolist()]
    text = b2a_base64(array.tobytes(), newline=False).decode()
    return [description, *(text[at : at + _PART_CHARACTERS] for at in range(0, len(text), _PART_CHARACTERS))]


def _blank(base: Any, kind: Any, parts: Parts) -> Any:
    dtype, shape, order, _ = _read(parts[0])
    return _numpy().zeros(shape, dtype, order).view(kind)


def _fill(base: Any, value: Any, parts: Parts) -> None:
    numpy, (dtype, shape, _, writeable) = _numpy(), _read(parts[0])
    if dtype.hasobject:
        # Bytes would be taken for addresses.
        flat = numpy.empty(len(parts) - 1, dtype)
        for at, item in enumerate(parts[1:]):
            flat[at] = item
    else:
        data = a2b_base64("".join(parts[1:]))
        flat = (
            numpy.frombuffer(data, dtype) if data else numpy.zeros(shape if not dtype.itemsize else 0, dtype)
        )
    if value.shape != shape:
        value.shape = shape
    if not value.flags.writeable:
        value.flags.writeable = True
    numpy.asarray(value)[...] = flat.reshape(shape)
    value.flags.writeable = writeable


def array_from(parts: Parts) -> Any:
    array = _blank(None, _numpy().ndarray, parts)
    _fill(None, array, parts)
    return array


def _split(base: Any, value: Any) -> Parts:
    return array_parts(value)


def _scalar(base: Any, kind: Any, parts: Parts) -> Any:
    array = array_from(parts)
    return (array.view(_numpy().recarray) if kind is _numpy().record else array)[()]


_DTYPE = Form(
    lambda base, value: [repr((_described(value),))],
    lambda base, kind, parts: _read(parts[0])[0],
    exact=True,
)
ARRAY_FORMS = {
    **dict.fromkeys(
        ("numpy.ndarray", "numpy.matrix", "numpy.recarray", "numpy.rec.recarray"),
        Form(_split, _blank, _fill, exact=True),
    ),
    **{f"numpy.{name}": Form(_split, _scalar, exact=True) for name in _SCALARS.split()},
    **{f"numpy.dtypes.{name}DType": _DTYPE for name in _DTYPES.split()},
}
