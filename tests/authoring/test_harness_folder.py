import pytest

from runstone.engine.authoring.harness_folder import read_harness
from runstone.engine.errors import InvalidInput
from tests.trials.harnesses import EXAMPLE


def test_keys_caches_and_ignored_files_are_not_published(tmp_path):
    names = (
        ".env",
        "lib/.env.local",
        ".envrc",
        ".direnv/python/pyvenv.cfg",
        "lib/prod.env",
        ".netrc",
        ".git/HEAD",
        ".venv/bin/pip",
        "lib/__pycache__/a.pyc",
        "notes",
        "lib/a.py",
    )
    for path in (tmp_path / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")
    (tmp_path / ".dockerignore").write_text("notes\r\n")
    (tmp_path / "harness.toml").write_text('\ufeffname = "agent"\r\ncommand = "true"\r\n')

    paths = [file.path for file in read_harness(tmp_path).files]
    assert paths == [".dockerignore", "harness.toml", "lib", "lib/a.py"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('name = "a"', "missing required field `command`"),
        ('name = "a"\ncommand = " "', "`command` is empty"),
        ('name = "a"\ncommand = "true"\ninstall = ""', "`install` is empty"),
        ('name = "a"\ncommand = "true"\ninstal = "true"', "unknown field `instal`"),
        ("name = a", "line 1"),
    ],
)
def test_a_mistake_in_harness_toml_is_named(tmp_path, text, cause):
    (tmp_path / "harness.toml").write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        read_harness(tmp_path)


@pytest.mark.parametrize("folder", sorted(EXAMPLE.parent.iterdir()), ids=lambda folder: folder.name)
def test_each_example_can_be_read(folder):
    assert folder.name in read_harness(folder).name
