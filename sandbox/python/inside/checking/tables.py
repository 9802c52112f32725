"""pandas' tables and scalars as plain data. Each is written as a flat run of parts, and read in order."""

from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import islice
from typing import Any

from runstone.sandbox.python.inside.checking.arrays import array_from, array_parts
from runstone.sandbox.python.inside.checking.forms import FORMS, Form, Parts, full_name

Reading = Iterator[Any]


def _pandas() -> Any:
    return import_module("pandas")


def _zone(zone: Any) -> Any:
    """One of pytz or dateutil goes by its name."""
    if zone is None or full_name(type(zone)) in FORMS:
        return zone
    return getattr(zone, "zone", None) or import_module("datetime").timezone(zone.utcoffset(None))


def _counted(parts: Parts) -> Parts:
    return [len(parts), *parts]


def _read_counted(parts: Reading) -> Parts:
    return list(islice(parts, next(parts)))


def _column(values: Any) -> Parts:
    """Of a series, an index or one of pandas' arrays."""
    pandas, dtype, array = _pandas(), values.dtype, getattr(values, "array", values)
    if isinstance(dtype, pandas.CategoricalDtype):
        return ["codes", *_counted(array_parts(array.codes)), *_index(dtype.categories), bool(dtype.ordered)]
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return ["zoned", *_column(array.tz_convert(None)), _zone(dtype.tz)]
    if isinstance(dtype, pandas.api.extensions.ExtensionDtype):
        return ["items", str(dtype), *_counted(list(array))]
    return ["array", *_counted(array_parts(values.to_numpy().copy()))]


def _read_column(parts: Reading) -> Any:
    pandas, kind = _pandas(), next(parts)
    if kind == "codes":
        return pandas.Categorical.from_codes(
            array_from(_read_counted(parts)), _read_index(parts), next(parts)
        )
    if kind == "zoned":
        return pandas.array(_read_column(parts)).tz_localize("UTC").tz_convert(next(parts))
    if kind == "items":
        dtype = next(parts)
        return pandas.array(_read_counted(parts), dtype=dtype)
    return array_from(_read_counted(parts))


def _index(index: Any) -> Parts:
    pandas = _pandas()
    if isinstance(index, pandas.RangeIndex):
        return ["range", index.start, index.stop, index.step, index.name]
    if isinstance(index, pandas.MultiIndex):
        parts = ["levels", index.nlevels]
        for level, codes in zip(index.levels, index.codes, strict=True):
            parts += *_index(level), *_counted(array_parts(codes))
        return parts
    is_timed = isinstance(index, pandas.DatetimeIndex | pandas.TimedeltaIndex)
    return ["labels", *_column(index), index.name, index.freqstr if is_timed else None]


def _read_index(parts: Reading) -> Any:
    pandas, kind = _pandas(), next(parts)
    if kind == "range":
        start, stop, step, name = islice(parts, 4)
        return pandas.RangeIndex(start, stop, step, name=name)
    if kind == "levels":
        pairs = [(_read_index(parts), array_from(_read_counted(parts))) for _ in range(next(parts))]
        levels, codes = zip(*pairs, strict=True)
        return pandas.MultiIndex(levels, codes, names=[level.name for level in levels])
    labels = _read_column(parts)
    index = pandas.Index(labels, dtype=labels.dtype, name=next(parts), tupleize_cols=False)
    if frequency := next(parts):
        try:
            index.freq = frequency
        except ValueError:
            # The name of a calendar with holidays does not list them.
            index.freq = None
    return index


def _read_values(parts: Reading, index: Any = None) -> Any:
    values = _read_column(parts)
    return _pandas().Series(values, index, values.dtype)


def _read_series(parts: Reading) -> Any:
    series = _read_values(parts, _read_index(parts))
    series.name = next(parts)
    return series


def _frame(frame: Any) -> Parts:
    columns = (part for _, column in frame.items() for part in _column(column))
    return [*_index(frame.index), *_index(frame.columns), *columns]


def _read_frame(parts: Reading) -> Any:
    index, labels = _read_index(parts), _read_index(parts)
    columns = {at: _read_values(parts) for at in range(len(labels))}
    frame = _pandas().DataFrame(columns, range(len(index)))
    frame.index, frame.columns = index, labels
    return frame


def _fixed(write: Callable[[Any], Parts], read: Callable[[Reading], Any]) -> Form:
    return Form(lambda base, value: write(value), lambda base, kind, parts: read(iter(parts)), exact=True)


def _changing(write: Callable[[Any], Parts], read: Callable[[Reading], Any]) -> Form:
    return Form(
        lambda base, value: write(value),
        lambda base, kind, parts: base(dtype=object),
        lambda base, value, parts: base.__init__(value, read(iter(parts))),
        exact=True,
    )


def _read_timestamp(parts: Reading) -> Any:
    moment, zone = _pandas().Timestamp(next(parts)), next(parts)
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)


_INDEX = _fixed(_index, _read_index)
# Under the modules that pandas 2 gives them. pandas 3 gives the public ones.
_FORMS = {
    "core.frame.DataFrame": _changing(_frame, _read_frame),
    "core.series.Series": _changing(lambda it: [*_index(it.index), *_column(it), it.name], _read_series),
    "core.arrays.categorical.Categorical": _fixed(_column, _read_column),
    **{
        f"core.indexes.{name}Index": _INDEX
        for name in ("base.", "datetimes.Datetime", "timedeltas.Timedelta")
    },
    **{
        f"core.indexes.{name.lower()}.{name}Index": _INDEX
        for name in ("Range", "Multi", "Period", "Interval")
    },
    "core.indexes.category.CategoricalIndex": _INDEX,
    "_libs.tslibs.timestamps.Timestamp": _fixed(lambda it: [it.asm8, _zone(it.tz)], _read_timestamp),
    "_libs.tslibs.timedeltas.Timedelta": _fixed(
        lambda it: [it.asm8], lambda parts: _pandas().Timedelta(*parts)
    ),
    "_libs.tslibs.period.Period": _fixed(
        lambda it: [it.ordinal, it.freqstr],
        lambda parts: _pandas().Period(ordinal=next(parts), freq=next(parts)),
    ),
    "_libs.interval.Interval": _fixed(
        lambda it: [it.left, it.right, it.closed], lambda parts: _pandas().Interval(*parts)
    ),
    "_libs.tslibs.nattype.NaTType": _fixed(lambda it: [], lambda parts: _pandas().NaT),
    "_libs.missing.NAType": _fixed(lambda it: [], lambda parts: _pandas().NA),
}
TABLE_FORMS = {
    f"pandas.{name}": form
    for path, form in _FORMS.items()
    for last in [path.rpartition(".")[2]]
    for name in (path, last, f"api.typing.{last}")
}
