import ast
import gc

import pytest

from runstone.engine.authoring.cells import unpacked
from runstone.engine.judging.faults import python_faults
from runstone.engine.judging.reading.programs import parsed

LONG_LIST = str(["a"] * 3_000)


@pytest.fixture
def another_parse_at_each_collection():
    """A collection is where another thread gets its turn."""

    def parse(phase, details):
        ast.parse("1")

    gc.callbacks.append(parse)
    yield
    gc.callbacks.remove(parse)


@pytest.mark.usefixtures("another_parse_at_each_collection")
def test_parsing_survives_another_parse_at_the_same_time():
    assert parsed(LONG_LIST)
    assert list(python_faults("check", LONG_LIST)) == []
    assert unpacked(LONG_LIST) == ["a"] * 3_000
    assert gc.isenabled()
