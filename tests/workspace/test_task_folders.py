from functools import partial

import pytest
from msgspec.structs import replace

from runstone.engine.authoring.folder import read_folder
from runstone.engine.authoring.tasks.file_trees import dockerignore
from runstone.engine.authoring.validation import validated
from runstone.engine.errors import InvalidInput
from runstone.sandbox.workspace.task import Artifact, TaskFile
from tests.authoring.folders import command
from tests.support.shared_data import shared_data
from tests.workspace.support import write_challenge, write_task

IMAGE = '[environment]\ndocker_image = "runstone-shell"\n'


@pytest.fixture
def challenge(monkeypatch, capsys):
    return partial(command, monkeypatch, capsys)


@pytest.fixture
def read(tmp_path):
    def only_case(contents):
        write_task(tmp_path / "tasks/one", more=contents)
        return read_folder(write_challenge(tmp_path)).cases[0]

    return only_case


def test_a_task_means_what_it_means_in_harbor(read, monkeypatch):
    monkeypatch.setenv("LEVEL", "from the host")
    case = read(
        {
            "instruction.md": "<!-- a canary line -->\n\n# Do it\n",
            "tests/test.sh": "#!/bin/bash\r\ntrue\r\n",
            "task.toml": """
                artifacts = ["out", {source = "/data", exclude = ["*.tmp"], destination = "kept"}]
                metadata = {difficulty = "hard", visibility = "public", author_name = "unused"}
                agent = {timeout_sec = 90, user = 1000}
                verifier = {timeout_sec = 7.5, network_mode = "public", environment = {memory_mb = 64}}
                [environment]
                docker_image = "python:3.12"
                memory = "2G"
                cpus = 1
                allow_internet = false
                env = {LEVEL = "${LEVEL:-2}"}""",
        }
    )
    task, tests = case.workspace, case.tests
    assert (case.id, case.prompt, case.tags, case.visibility) == (
        "one",
        "# Do it",
        {"difficulty": "hard"},
        "public",
    )
    assert (task.user, task.agent_seconds, task.offline, task.separate) == ("1000", 90, True, True)
    assert task.artifacts == (Artifact("out"), Artifact("/data", ("*.tmp",)))
    assert (task.setup.memory_mb, task.setup.cpus, task.setup.variables) == (2048, 1, {"LEVEL": "2"})
    assert (tests.seconds, tests.offline, tests.setup.image, tests.setup.memory_mb) == (
        7.5,
        False,
        "python:3.12",
        64,
    )
    assert tests.files == (TaskFile("test.sh", b"#!/bin/bash\ntrue\n", 0o755),)


@pytest.mark.parametrize(
    ("contents", "said"),
    [
        ({"task.toml": IMAGE + "gpus = 1"}, "environment.gpus"),
        ({"task.toml": IMAGE + 'os = "windows"'}, "environment.os"),
        ({"task.toml": IMAGE + 'mcp_servers = [{name = "a"}]'}, "environment.mcp_servers"),
        ({"task.toml": IMAGE + '[agent]\nnetwork_mode = "allowlist"'}, "agent.allowed_hosts"),
        ({"task.toml": IMAGE + '[[verifier.collect]]\ncommand = "true"'}, "verifier.collect"),
        ({"task.toml": IMAGE + 'env = {KEY = "${HOME}"}'}, "environment.env.KEY.*nothing from the host"),
        ({"task.toml": IMAGE + "memroy_mb = 1"}, "memroy_mb"),
        ({"task.toml": IMAGE + "cpus = nan"}, "cpus"),
        ({"task.toml": IMAGE + 'workdir = "app"'}, "absolute path"),
        ({"task.toml": 'artifacts = ["../etc"]\n' + IMAGE}, "no '..'"),
        ({"task.toml": IMAGE.replace("shell", "build:abc")}, "a build of Runstone's"),
        ({"task.toml": ""}, "environment/Dockerfile, or docker_image"),
        ({"task.toml": None}, "it has no task.toml"),
        ({"tests/test.sh": None}, "it has no tests/test.sh"),
        ({"tests/.harborignore": "secret"}, ".harborignore"),
        ({"instruction.md": " "}, "instruction is empty"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(read, contents, said):
    with pytest.raises(InvalidInput, match=f"one: .*{said}"):
        read(contents)


@pytest.mark.parametrize("link", ["environment/key", "tests/key", "instruction.md", "solution"])
def test_a_task_cannot_link_to_its_publishers_files(tmp_path, link):
    task = write_task(tmp_path / "tasks/one", solve=None)
    (tmp_path / "key").write_text("secret")
    (task / link).unlink(missing_ok=True)
    (task / link).symlink_to(tmp_path / "key")
    with pytest.raises(InvalidInput, match="put a copy in its place"):
        read_folder(write_challenge(tmp_path))


@pytest.mark.parametrize("path", ["../up", "/etc/passwd", "link/below", "a//b", "."])
def test_a_file_sent_through_the_api_cannot_leave_its_folder(tmp_path, path):
    write_task(tmp_path / "tasks/one")
    given = read_folder(write_challenge(tmp_path))
    tests = given.cases[0].tests
    tests = replace(tests, files=(*tests.files, TaskFile("link", b"/", kind="link"), TaskFile(path)))
    with pytest.raises(InvalidInput, match="the file"):
        validated(replace(given, cases=(replace(given.cases[0], tests=tests),)))


def test_dockerignore_keeps_files_out_of_a_build():
    is_ignored = dockerignore("# note\n*.md\n!README.md\n/secrets/\n**/*.py[co]\nDockerfile\n")
    paths = ["a.md", "README.md", "docs/a.md", "secrets/key", "a/b/c.pyc", "c.pyo", "c.py", "Dockerfile"]
    assert list(filter(is_ignored, paths)) == ["a.md", "secrets/key", "a/b/c.pyc", "c.pyo"]


def test_an_import_copies_tasks_unchanged_and_never_over_others(challenge, tmp_path):
    source, out = write_task(tmp_path / "set/deep/one"), tmp_path / "out"
    (source / "environment/answer").chmod(0o750)
    assert challenge("import", tmp_path / "set", "--out", out, "--visibility", "public")[0] == 0
    [case] = read_folder(out).cases
    assert (case.visibility, case.workspace.setup.files) == ("public", (TaskFile("answer", b"0\n", 0o750),))
    assert challenge("import", source, "--out", out)[0] == 2
    assert challenge("import", source, "--out", out, "--force")[0] == 0
    assert challenge("import", source, "--out", source / "inside")[0] == 2


def test_harbors_own_samples_are_imported_or_refused_by_name(challenge, tmp_path):
    source = shared_data("agent-tasks/cookbook")
    code, printed = challenge("import", source, "--out", tmp_path)
    assert (code, "docker-compose.yaml" in printed, "[[steps]]" in printed) == (2, True, True)
    code, printed = challenge("import", source, "--out", tmp_path, "--skip-unreadable")
    assert (code, 'network = "grading": multi-reward, simple-task' in printed) == (0, True)


def test_the_exercism_tasks_are_imported_whole(challenge, tmp_path):
    assert challenge("import", shared_data("agent-tasks/exercism"), "--out", tmp_path)[0] == 0
    cases = {case.id: case for case in read_folder(tmp_path).cases}
    assert len(cases) == 34
    assert [file.path for file in cases["paasio"].tests.files] == [
        "paasio_test.py",
        "test.sh",
        "test_utils.py",
    ]
