"""What crosses between a program and its check, with both ends in this process."""

import json

import pandas as pd
import pytest

from runstone.sandbox.python.inside.checking import common_types, forms
from runstone.sandbox.python.inside.checking.arrays import ARRAY_FORMS
from runstone.sandbox.python.inside.checking.packing import Packer, flat_tuple
from runstone.sandbox.python.inside.checking.tables import TABLE_FORMS

DAYS = pd.date_range("2024-03-30", periods=3, name="day")
MIXED = pd.DataFrame(
    {
        "number": [1, 2, 3],
        "real": [0.5, None, 2],
        "text": ["a", None, "é"],
        "anything": [[1], {"a": 2}, pd.NaT],
        "object": pd.Series(["a", "b", "c"], dtype=object),
        "nullable": pd.array([1, None, 3], "Int64"),
        "category": pd.Categorical(["x", None, "y"], ["y", "x"], ordered=True),
        "bins": pd.cut([1, 2, 3], 2),
        "day": DAYS,
        "zoned": DAYS.tz_localize("Europe/Paris"),
        "span": DAYS - DAYS[0],
        "month": DAYS.to_period("M"),
    }
)
TABLES = [
    MIXED,
    MIXED.set_index(DAYS),
    MIXED.set_index(["text", "zoned"]),
    MIXED.set_index("category"),
    MIXED.set_index("month").iloc[::2],
    MIXED.groupby("text").agg({"number": ["min", "max"]}),
    pd.DataFrame([[1, 2], [3, 4]], [7, 7], ["a", "a"]),
    pd.DataFrame(),
    pd.DataFrame(index=[1, 2]),
    MIXED.iloc[:0],
]
SCALARS = [
    *(DAYS[0], pd.Timestamp("2024-01-01 00:00:00.000000001", tz="Asia/Tokyo"), pd.Timedelta(1)),
    *(pd.Period("2024Q1"), pd.Interval(0, 1.5, "left"), pd.NaT, pd.NA),
]


@pytest.fixture
def ends(monkeypatch):
    for name, form in (ARRAY_FORMS | TABLE_FORMS).items():
        monkeypatch.setitem(forms.FORMS, name, form)
    monkeypatch.setattr(common_types, "INSTALLED", {"numpy", "pandas"})
    return Packer(None, guarded=False), Packer(None, guarded=True)


def sent(value, sender, receiver):
    message = json.loads(json.dumps(sender.pack([value], [])), object_hook=flat_tuple)
    return receiver.unpack(message, [])[0]


@pytest.mark.parametrize("table", TABLES)
def test_a_table_its_columns_and_its_index_arrive_as_they_left(ends, table):
    pd.testing.assert_frame_equal(sent(table, *ends), table, check_index_type=True, check_column_type=True)
    pd.testing.assert_index_equal(sent(table.index, *ends), table.index, exact=True)
    for column in (table.iloc[:, at] for at in range(table.shape[1])):
        pd.testing.assert_series_equal(sent(column, *ends), column)


def test_scalars_arrive_as_they_left(ends):
    assert [(type(each), repr(each)) for each in sent(SCALARS, *ends)] == [
        (type(s), repr(s)) for s in SCALARS
    ]


def test_a_change_in_place_is_copied_back(ends):
    mine = pd.DataFrame({"a": [1.0, None]})
    theirs = sent(mine, *reversed(ends))
    theirs.loc[1, "a"] = 2
    theirs["b"] = "x"
    assert sent(theirs, *ends) is mine
    assert mine.to_dict("records") == [{"a": 1.0, "b": "x"}, {"a": 2.0, "b": "x"}]
