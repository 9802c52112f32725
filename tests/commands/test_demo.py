import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.deployment import run_command

ROOT = Path(__file__).parents[2]


async def test_the_demo_runs_from_the_built_wheel_and_keeps_its_data_apart(tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
        packed = set(wheel.namelist())
    listed = subprocess.check_output(
        ["git", "ls-files", "api", "cli", "engine", "projections", "sandbox"], cwd=ROOT
    )
    assert {f"runstone/{name}" for name in listed.decode().split()} <= packed
    env = {"PYTHONPATH": str(tmp_path / "installed"), "RUNSTONE_HOME": str(tmp_path / "home")}

    ran = await run_command("demo", "--json", env=env, cwd=tmp_path)

    assert ran.exit_code == 0, ran.stderr
    assert (ran.json["scripted"], ran.json["rebuilt_the_same"]) == (True, True)
    assert ran.json["episodes"][-1]["outcomes"] == {
        "passed": 5,
        "wrong_answer": 1,
        "runtime_error": 1,
        "timeout": 1,
    }
    chores = [each["counts"]["passed"] for each in ran.json["episodes"] if each["execution_mode"] == "agent"]
    assert (chores, "not checked for cheats" in ran.stderr) == ([3, 2, 0], False)
    assert "  $ head -n 5 service.txt" in ran.stderr
    assert "scripts on a loopback endpoint" in ran.stderr
    assert not (tmp_path / "home").exists()
