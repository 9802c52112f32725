"""A script: pip, held to what it has no option for. Its first argument is the target's markers, as JSON.

`--only-binary` does not bind a dependency that a wheel names by URL, which pip would fetch and build. And
pip reads markers as of the Python that runs it, whatever `--python-version` says.
"""

import json
import runpy
import sys
from typing import Any

from pip._vendor.packaging import markers, requirements

_STARTING_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")


def _refuse_programs(event: str, arguments: tuple[Any, ...]) -> None:
    """pip builds only in other processes. The one that it may start is the operator's store of passwords."""
    if event in _STARTING_A_PROGRAM and str(arguments[0]).rpartition("/")[2] != "keyring":
        raise PermissionError("nothing is built from source")


def _run_pip() -> None:
    target, parse = json.loads(sys.argv.pop(1)), requirements.Requirement.__init__

    def parse_without_url(requirement: requirements.Requirement, text: str) -> None:
        parse(requirement, text)
        if requirement.url:
            sys.exit(f"A package asks for {requirement.name} by URL, and only an index may supply one.")

    setattr(requirements.Requirement, "__init__", parse_without_url)  # noqa: B010
    vars(markers).update(default_environment=lambda: dict(target))
    sys.addaudithook(_refuse_programs)
    runpy.run_module("pip", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _run_pip()
