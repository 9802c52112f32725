"""What each top-level statement defines, reads and does."""

import ast
import symtable
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from functools import lru_cache

from runstone.engine.judging.python_syntax import parsing_alone
from runstone.engine.judging.reading.programs.source import parsed

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_TEST_RUNNERS = frozenset({"unittest.main", "pytest.main", "doctest.testmod", "unittest.TextTestRunner"})


@dataclass(eq=False)
class Statement:
    """Names are global ones. For a function or a class, all but `binds` say what its body does when called.

    `changes` are those altered in place or through `global`, as by `table[0] = 1` or `seen.add(x)`.
    """

    node: ast.stmt
    text: str
    binds: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    takes_input: bool = False
    fakes_input: bool = False
    prints: bool = False
    tests: bool = False

    @property
    def is_definition(self) -> bool:
        node = self.node
        return isinstance(node, _Definition) or (
            isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda)
        )

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def is_stub(self) -> bool:
        """A signature with no more than a docstring, `pass`, `...` or `raise NotImplementedError`."""
        return isinstance(self.node, ast.FunctionDef) and all(
            isinstance(part, ast.Pass)
            or (isinstance(part, ast.Expr) and isinstance(part.value, ast.Constant))
            or (isinstance(part, ast.Raise) and "NotImplementedError" in self.reads)
            for part in self.node.body
        )

    @property
    def is_main_guard(self) -> bool:
        node = self.node
        compares = isinstance(node, ast.If) and isinstance(node.test, ast.Compare) and not node.orelse
        return compares and "__name__" in self.reads and "__main__" in self.text.partition("\n")[0]


def statements_of(code: str, module: ast.Module) -> list[Statement]:
    lines = code.encode().split(b"\n")
    return [_described(node, _text_of(node, lines)) for node in module.body]


def definitions_in(statements: Iterable[Statement]) -> dict[str, Statement]:
    return {name: one for one in statements if one.is_definition for name in one.binds}


def reached(names: Set[str], definitions: dict[str, Statement]) -> list[Statement]:
    """The functions and classes of these names, and all that they may come to call."""
    found = [definitions[name] for name in names if name in definitions]
    seen = set(names)
    for statement in found:
        found += [definitions[name] for name in statement.reads - seen if name in definitions]
        seen |= statement.reads
    return found


@lru_cache(maxsize=256)
def names_used_by(check: str) -> frozenset[str]:
    """Those that the check uses undefined, or takes from `main`. Nothing else of it bears on the choice."""
    try:
        with parsing_alone():
            tables = [symtable.symtable(check, "check", "exec")]
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return frozenset()
    own = {
        symbol.get_name()
        for symbol in tables[0].get_symbols()
        if symbol.is_assigned() or symbol.is_imported()
    }
    used: set[str] = set()
    for table in tables:
        tables += table.get_children()
        used.update(one.get_name() for one in table.get_symbols() if one.is_global() and one.is_referenced())
    return frozenset(used - own) | _taken_from_main(check)


def _taken_from_main(check: str) -> set[str]:
    module = parsed(check) if "main" in check else None
    nodes = list(ast.walk(module)) if module else []
    spellings = {
        node.asname or "main" for node in nodes if isinstance(node, ast.alias) and node.name == "main"
    }
    taken: set[str] = set()
    for node in nodes:
        match node:
            case ast.ImportFrom(module="main", names=names):
                taken.update(alias.name for alias in names if alias.name != "*")
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner in spellings:
                taken.add(name)
    return taken


def _text_of(node: ast.stmt, lines: list[bytes]) -> str:
    decorators = node.decorator_list if isinstance(node, _Definition) else []
    own = lines[(decorators[0] if decorators else node).lineno - 1 : node.end_lineno]
    own[-1] = own[-1][: node.end_col_offset]
    own[0] = own[0][node.col_offset :]
    return b"\n".join(own).decode(errors="replace")


def _described(top: ast.stmt, text: str) -> Statement:
    statement = Statement(top, text, binds=_bound_in([top]))
    pending: list[tuple[ast.AST, frozenset[str]]] = [(top, frozenset())]
    while pending:
        node, local = pending.pop()
        _note(statement, node, local)
        inner = (
            local | _bound_in(ast.iter_child_nodes(node))
            if isinstance(node, _Function | _Comprehension)
            else local
        )
        if isinstance(node, _Function):
            # Defaults, annotations and decorators belong to the scope outside.
            body = node.body if isinstance(node.body, list) else [node.body]
            pending += ((child, inner) for child in body)
            pending += ((child, local) for child in (node.args, *getattr(node, "decorator_list", ())))
            pending += [(returns, local)] if (returns := getattr(node, "returns", None)) else []
        else:
            pending += ((child, inner) for child in ast.iter_child_nodes(node))
    return statement


def _note(statement: Statement, node: ast.AST, local: frozenset[str]) -> None:
    match node:
        case ast.Name(id=name, ctx=ast.Load()) | ast.AugAssign(target=ast.Name(id=name)) if name not in local:
            statement.reads.add(name)
            statement.takes_input |= name in ("input", "stdin", "fileinput")
            statement.prints |= name in ("print", "stdout")
        case ast.Global(names=names):
            statement.changes.update(names)
        case ast.Assert():
            statement.tests = True
        case ast.Call(func=function, args=arguments):
            path = _path(function)
            statement.calls |= {path[0]} - local
            statement.tests |= ".".join(path) in _TEST_RUNNERS
            if (
                path[-1] in ("open", "read", "write", "FileIO")
                and arguments
                and isinstance(arguments[0], ast.Constant)
            ):
                statement.takes_input |= arguments[0].value in (0, "/dev/stdin")
                statement.prints |= arguments[0].value == 1
        case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
            statement.changes |= {_path(method)[0]} - local
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            statement.changes |= {_path(node)[0]} - local
            statement.fakes_input |= _path(node) == ["sys", "stdin"]
        case ast.Attribute(attr=name):
            statement.takes_input |= name == "stdin"
            statement.prints |= name == "stdout"


def _path(node: ast.AST) -> list[str]:
    """`a.b[0].c` is a, b, c. What starts with no name starts with an empty one."""
    path: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript) and len(path) < 8:
        path.append(node.attr if isinstance(node, ast.Attribute) else "[]")
        node = node.value
    return [node.id if isinstance(node, ast.Name) else "", *reversed(path)]


def _bound_in(scope: Iterable[ast.AST]) -> set[str]:
    bound: set[str] = set()
    declared_global: set[str] = set()
    nodes = list(scope)
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.ExceptHandler(name=str(name)):
                bound.add(name)
            case ast.alias(name=name, asname=alias):
                bound.add(alias or name.partition(".")[0])
            case ast.Global(names=names):
                declared_global.update(names)
        if isinstance(node, _Definition):
            bound.add(node.name)
        elif not isinstance(node, ast.Lambda | _Comprehension):
            nodes += ast.iter_child_nodes(node)
    return bound - declared_global
