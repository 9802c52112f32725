"""Running a check's code, and then the tests that it only defined."""

import ast
import sys
from collections import UserDict
from collections.abc import Callable, Iterator
from functools import partial, wraps
from importlib import import_module
from types import CodeType, CoroutineType, FunctionType
from typing import Any

from runstone.sandbox.python.inside.scratch import CHECK

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


class Tests:
    """One check. `run` returns only if all of it held."""

    def __init__(self, source: bytes, code: CodeType) -> None:
        self.source, self.code = source, code
        self._uncalled: dict[FunctionType, Callable[[], Any]] = {}
        self._called = False
        self._results: list[Any] = []
        self._set_up: set[type] = set()
        self._failures_in_threads: list[AssertionError] = []

    def run(
        self, namespace: dict[str, Any], used_program: Callable[[], bool], is_foreign: Callable[[Any], bool]
    ) -> None:
        """`is_foreign` tells whether an exception is the program's."""
        uses_unittest = b"unittest" in self.source or b"TestCase" in self.source
        if uses_unittest:
            self._watch_unittest()
        if b"threading" in self.source:
            self._watch_threads()
        defines_tests = any(name.startswith(("test", "Test")) for name in self.code.co_names)
        try:
            exec(self.code, namespace, _Watched(namespace, self._defined) if defines_tests else namespace)
        except SystemExit as leaving:
            if leaving.code or is_foreign(leaving) or not self._is_at_the_end(leaving):
                raise
        while self._uncalled:
            self._uncalled.pop(next(iter(self._uncalled)))()
        tested = self._finish_unittest(namespace) if uses_unittest else None
        if self._failures_in_threads:
            raise self._failures_in_threads[0]
        if tested is None or (not tested and self._called):
            tested = self._called or (used_program() and not self._asserts_only_in_unused_functions())
        if not (tested or any(isinstance(node, ast.Assert) for node in self.top_level())):
            raise AssertionError("The check ran no test.")

    def top_level(self) -> Iterator[ast.AST]:
        nodes: list[ast.AST] = [ast.parse(self.source)]
        for node in nodes:
            yield node
            nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, _DEFINITIONS))

    def _asserts_only_in_unused_functions(self) -> bool:
        """As where `from main import add` is followed by a `check()` that nothing calls."""
        names = {code.co_name for code in self.code.co_consts if type(code) is CodeType}
        # By counting first, since parsing costs more than most checks do.
        unused = {name for name in names if self.source.count(name.encode()) == 1}
        if not unused or any(words in self.source for words in (b"globals(", b"locals(", b"vars(")):
            return False
        asserting = [
            statement
            for statement in ast.parse(self.source).body
            if any(isinstance(node, ast.Assert | ast.Raise) for node in ast.walk(statement))
        ]
        return bool(asserting) and all(
            isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef)
            and one.name in unused
            and not one.decorator_list
            for one in asserting
        )

    def _is_at_the_end(self, leaving: SystemExit) -> bool:
        trace = leaving.__traceback__ and leaving.__traceback__.tb_next
        return bool(trace and trace.tb_lineno >= ast.parse(self.source).body[-1].lineno)

    def _defined(self, name: str, value: Any) -> Any:
        """Notes the tests that pytest would collect."""
        if name.startswith("test") and _is_own_function(value) and value not in self._uncalled:
            test = self._noting(value)
            # A helper may be named `test` or `tester` and go unused. A test may not.
            if name.startswith("test_") or not value.__code__.co_argcount:
                self._uncalled[test] = lambda: _finish(test())
            return test
        if name.startswith("Test") and type(value) is type and not hasattr(value, "countTestCases"):
            members = {key: held for kind in value.__mro__[::-1] for key, held in vars(kind).items()}
            for member, method in members.items():
                is_wrapped = type(method) in (staticmethod, classmethod)
                function = method.__func__ if is_wrapped else method
                if member.startswith("test") and _is_own_function(function):
                    test = self._noting(function)
                    setattr(value, member, type(method)(test) if is_wrapped else test)
                    self._uncalled[test] = partial(self._run_method, value, member)
        return value

    def _run_method(self, kind: type, name: str) -> None:
        if kind not in self._set_up and (set_up := getattr(kind, "setup_class", None)):
            self._set_up.add(kind)
            set_up(*[] if hasattr(set_up, "__self__") else [kind][: set_up.__code__.co_argcount])
        instance = kind()
        test = getattr(instance, name)
        _prepare(instance, "setup_method", test)
        _finish(test())
        _prepare(instance, "teardown_method", test)

    def _noting(self, function: FunctionType) -> Any:
        @wraps(function)
        def test(*arguments: Any, **named: Any) -> Any:
            self._called = True
            self._uncalled.pop(test, None)  # type: ignore[call-overload]
            return function(*arguments, **named)

        return test

    def _watch_threads(self) -> None:
        """Python only prints an assertion that fails in a thread."""
        threading = import_module("threading")
        report = threading.excepthook

        def keeping(ending: Any) -> None:
            if isinstance(ending.exc_value, AssertionError):
                self._failures_in_threads.append(ending.exc_value)
            else:
                report(ending)

        vars(threading).update(excepthook=keeping)

    def _watch_unittest(self) -> None:
        """Keeps every result, so that a failure counts however the tests were started."""
        unittest = import_module("unittest")
        start, run_tests = unittest.TestResult.__init__, unittest.TestProgram.runTests

        def keeping(result: Any, *arguments: Any, **named: Any) -> None:
            self._results.append(result)
            start(result, *arguments, **named)

        def staying(program: Any) -> None:
            program.exit = False
            run_tests(program)

        unittest.TestResult.__init__, unittest.TestProgram.runTests = keeping, staying
        # A plain TestCase would pass an `async def` test without running it.
        unittest.TestCase._callTestMethod = lambda case, method: _finish(method())

    def _finish_unittest(self, namespace: dict[str, Any]) -> bool | None:
        """Whether any test ran unskipped. None where there was none to run."""
        unittest = sys.modules["unittest"]
        if not any(result.testsRun or not result.wasSuccessful() for result in self._results):
            cases = [v for v in namespace.values() if type(v) is not FunctionType and _is_case(v, unittest)]
            suite = unittest.TestSuite(map(unittest.defaultTestLoader.loadTestsFromTestCase, cases))
            if not suite.countTestCases():
                return None
            unittest.TextTestRunner().run(suite)
        for result in self._results:
            for test, report in (*result.failures, *result.errors):
                cause = next((line for line in report.splitlines()[1:] if line[:1].strip()), "")
                raise AssertionError(f"{test}: {cause}")
            if not result.wasSuccessful():
                raise AssertionError("A test that was to fail has passed.")
        return any(result.testsRun > _skipped_whole(result, unittest) for result in self._results)


class _Watched(UserDict[str, Any]):
    """The check's top-level names, with a say in what is stored."""

    def __init__(self, namespace: dict[str, Any], defined: Callable[[str, Any], Any]) -> None:
        self.data, self._defined = namespace, defined

    def __setitem__(self, name: str, value: Any) -> None:
        self.data[name] = self._defined(name, value)


def _is_own_function(value: Any) -> bool:
    if type(value) is not FunctionType:
        return False
    # A decorator, such as `mock.patch`, may have wrapped it.
    code: CodeType = getattr(vars(value).get("__wrapped__", value), "__code__", value.__code__)
    return code.co_filename == CHECK


def _is_case(value: Any, unittest: Any) -> bool:
    return isinstance(value, type) and issubclass(value, unittest.TestCase) and value.__module__ == "__main__"


def _skipped_whole(result: Any, unittest: Any) -> int:
    return sum(
        isinstance(test, unittest.TestCase) and not hasattr(test, "test_case") for test, _ in result.skipped
    )


def _finish(result: Any) -> None:
    if type(result) is CoroutineType:
        import_module("asyncio").run(result)


def _prepare(instance: Any, name: str, test: Any) -> None:
    if method := getattr(instance, name, None):
        method(*[test][: method.__code__.co_argcount - 1])
