from functools import partial

import pytest

from runstone.engine.authoring.folder import read_folder
from tests.authoring.folders import command, write


@pytest.fixture
def challenge(monkeypatch, capsys):
    return partial(command, monkeypatch, capsys)


@pytest.fixture
def imported(challenge, tmp_path):
    """The challenge that is read back from the folder, and what the import printed."""

    def run(name, content, *flags):
        source = write(tmp_path, {name: content}) / name
        code, printed = challenge("import", source, "--out", tmp_path / "Quiz", "--force", *flags)
        assert code == 0, printed
        return read_folder(tmp_path / "Quiz"), printed

    return run


@pytest.fixture
def refused(challenge, tmp_path):
    """What an import printed that wrote nothing."""

    def run(name, content, *flags):
        source = write(tmp_path, {name: content}) / name
        code, printed = challenge("import", source, "--out", tmp_path / "refused", *flags)
        assert (code, (tmp_path / "refused").exists()) == (2, False), printed
        return printed

    return run
