from pathlib import Path

import pytest

from runstone.sandbox.images import host as image
from runstone.sandbox.python.profile import SandboxUnavailable


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Makes an image of one module, in the named cache."""

    def build(cache, module):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
        contents = {image._STANDARD_LIBRARY / "os.py": module, Path("usr/local/bin/program"): module}
        monkeypatch.setattr(image, "_contents", lambda interpreter: contents)
        return image.host_image()

    return build


def test_the_digest_depends_on_the_files_and_not_on_where_or_when_they_were_made(build, tmp_path):
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text("x = 1")
    assert build("one", tmp_path / "a.py").digest == build("two", tmp_path / "b.py").digest


def test_a_changed_file_makes_a_new_image(build, tmp_path):
    (tmp_path / "a.py").write_text("x = 1")
    before = build("cache", tmp_path / "a.py")
    (tmp_path / "a.py").write_text("x = 22")
    after = build("cache", tmp_path / "a.py")
    assert after.digest != before.digest
    assert (after.root / image._STANDARD_LIBRARY / "os.py").read_text() == "x = 22"


def test_a_cache_that_cannot_be_made_is_named(build, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SandboxUnavailable, match="XDG_CACHE_HOME"):
        build("file", tmp_path / "file")
