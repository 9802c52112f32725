"""The real `runstone` command, in a process of its own."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple


class Outcome(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def runstone(*arguments, **options):
    done = subprocess.run(["runstone", *arguments], capture_output=True, errors="replace", **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


def record(label, *evaluate_options, harness="true", check="true"):
    runstone("run", "--command", harness, "--label", label)
    return runstone("evaluate", "--command", check, "--json", *evaluate_options)


def record_cases(label, verdicts, **options):
    rows = (json.dumps({"id": case, "passed": passed}) for case, passed in verdicts.items())
    Path("graded").write_text("\n".join(rows))
    return record(label, "--results", "results.jsonl", check="cp graded results.jsonl", **options)


def compare(*options):
    return runstone("compare", "--baseline", "old", "--candidate", "new", *options)


def git(*arguments):
    identity = ["-c", "user.name=owner", "-c", "user.email=owner@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()
