from functools import partial

import pytest

from tests.authoring.folders import command


@pytest.fixture
def challenge(monkeypatch, capsys):
    return partial(command, monkeypatch, capsys)
