"""Public data sets with known right answers. They are kept beside the checkout, not in it."""

from pathlib import Path

import pytest

_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared_data(name):
    path = _DATA / name
    if not path.exists():
        pytest.skip(f"the data set {name} is not in ../shared/data")
    return path
