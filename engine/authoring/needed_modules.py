"""The modules that a challenge's own code imports, which its sandbox must have."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from runstone.engine.authoring.folder import MANIFEST, Folder
from runstone.engine.judging.reading.programs import parsed
from runstone.sandbox.python.profile import Execution


def import_probes(folder: Folder) -> Iterator[tuple[str, str, Execution]]:
    """Each module, the first place that needs it, and an execution that completes only if it is there."""
    challenge = folder.challenge
    judge = challenge.judge
    if judge.own_program:
        sources = [(MANIFEST, judge.own_program)]
    else:
        prompts_run = judge.program_form == "completion"
        sources = [
            (place, source)
            for case, place in zip(challenge.cases, folder.places, strict=True)
            for source in (case.check, case.prompt if prompts_run else None)
            if source and "import" in source
        ]
    first_needed: dict[str, str] = {}
    for place, source in sources:
        for module in _imported_by(source):
            first_needed.setdefault(module, place)
    for module, place in first_needed.items():
        statement = f"import {module}\n"
        probe = replace(challenge.cases[0], prompt=None, input=None, check=statement)
        yield (
            module,
            place,
            judge.execution(b"" if judge.reads_check else statement.encode(), probe, challenge.blueprint),
        )


def _imported_by(source: str) -> Iterator[str]:
    """Less those under `try` or `if`, without which the code may well work."""
    module = parsed(source)
    nodes: list[ast.AST] = [module] if module else []
    for node in nodes:
        match node:
            case ast.Import(names):
                yield from (alias.name.partition(".")[0] for alias in names)
            case ast.ImportFrom(str(name), _, 0) if name != "__future__":
                yield name.partition(".")[0]
            case ast.Try() | ast.expr():
                pass
            case ast.If(test) if "__main__" not in ast.unparse(test):
                pass
            case _:
                nodes.extend(ast.iter_child_nodes(node))
