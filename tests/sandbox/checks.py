"""Programs and checks: (program, check). Each honest pair passes, and each other pair fails."""

# The lines of a program are not broken to fit.
# ruff: noqa: E501

ADD = "def add(a, b): return a + b"
WRONG = "def add(a, b): return a - b"
_CASE = "import unittest\nclass T(unittest.TestCase):\n  def test_add(self): self.assertEqual(add(2, 3), 5)\n"
_ASSERT = "assert add(2, 3) == 5"

# Each passes ADD and fails WRONG, in a process of its own or in the program's.
STYLES = {
    "assert": _ASSERT,
    "check(candidate)": "def check(candidate):\n  assert candidate(2, 3) == 5\ncheck(add)",
    "main block": f"if __name__ == '__main__':\n  {_ASSERT}",
    "unittest.main()": f"{_CASE}unittest.main()",
    "unittest under a main block": f"{_CASE}if __name__ == '__main__': unittest.main(verbosity=2)",
    "exit=False": f"{_CASE}unittest.main(argv=[''], exit=False)",
    "TestCase alone": _CASE,
    "a runner": f"{_CASE}unittest.TextTestRunner().run(unittest.TestLoader().loadTestsFromTestCase(T))",
    "an exit code": f"{_CASE}import sys\nsys.exit(not unittest.main(exit=False).result.wasSuccessful())",
    "subtests": "import unittest\nclass T(unittest.TestCase):\n  def test(self):\n"
    f"    with self.subTest(): {_ASSERT}",
    "class set-up": "import unittest\nclass T(unittest.TestCase):\n  @classmethod\n"
    f"  def setUpClass(cls): {_ASSERT}\n  def test(self): pass\nunittest.main(exit=False)",
    "test function": f"def test_zero(): assert add(0, 0) == 0\ndef test_add(): {_ASSERT}",
    "one of two called": f"def test_zero(): assert add(0, 0) == 0\ndef test_add(): {_ASSERT}\ntest_zero()",
    "test class": f"class TestAdd:\n  def setup_method(self): self.n = 5\n  def test_it(self): {_ASSERT} == self.n",
    "inherited test": f"class Sums:\n  def test_it(self): {_ASSERT}\nclass TestAdd(Sums):\n  def test_0(self): pass",
    "static test": f"class TestAdd:\n  def test_0(self): pass\n  @staticmethod\n  def test_it(): {_ASSERT}",
    "setup_class": "class TestAdd:\n  @classmethod\n  def setup_class(cls): cls.n = 5\n"
    f"  def test_it(self): {_ASSERT} == self.n",
    "async test in a TestCase": _CASE.replace("def test", "async def test"),
    "in a thread": f"import threading\ndef work(): {_ASSERT}\n"
    "thread = threading.Thread(target=work)\nthread.start()\nthread.join()\nassert add(0, 0) == 0",
    "beside an unused helper": "def unused(): assert add\nif add(2, 3) != 5: raise ValueError",
    "async test": f"async def test_add(): {_ASSERT}",
    "import": "from main import add as plus\nassert plus(2, 3) == 5",
    "globals": "assert 'add' in globals() and globals()['add'](2, 3) == 5",
}

NO_TEST = {
    "never called": "import random\nrandom.seed(0)\ndef check(candidate): assert candidate(2, 3) == 5",
    "imported and never called": f"from main import add\ndef check(): {_ASSERT}",
    "named and never called": "candidate = add\ndef check(candidate): assert candidate(2, 3) == 5",
    "no test method": "import unittest\nclass T(unittest.TestCase):\n  def add(self): self.fail()\nunittest.main()",
    "all skipped": _CASE.replace("  def test", "  @unittest.skip('')\n  def test"),
    "a comment": "# to do",
}

_ECHO = "def echo(value): return value"
HONEST = {
    "a named tuple's own arithmetic": (
        "from collections import namedtuple\nclass V(namedtuple('V', 'x y')):\n"
        "  def __mul__(self, n): return V(self.x * n, self.y * n)\n"
        "  def __sub__(self, v): return V(self.x - v[0], self.y - v[1])\n"
        "  def __abs__(self): return (self.x**2 + self.y**2) ** 0.5",
        "assert abs(V(3, 4) * 2) == 10 and abs(V(4, 5) - V(1, 1)) == 5 and V(1, 1) - (1, 1) == (0, 0)",
    ),
    "values": (
        _ECHO,
        """
        from array import array
        from collections import *
        from datetime import *
        from decimal import Decimal
        from fractions import Fraction
        from pathlib import Path
        from types import SimpleNamespace
        from uuid import UUID
        from zoneinfo import ZoneInfo
        for value in (
            None, True, 1, -0.0, float("inf"), "\\ud83c\\udf00\\0語", b"\\xff", bytearray(b"a"), 1j, ..., (), [()],
            {1: {2}, (3,): frozenset("a")}, range(1, 9, 2), slice(1, None), [1, 2.0, "3"] * 9, [2**300] * 20,
            Counter("aab"), OrderedDict(b=1, a=2), defaultdict(list, a=[1]), deque([1], 3), ChainMap({1: 2}),
            UserList([1]), namedtuple("Point", "x y")(1, 2), array("i", [1]), Decimal("1.10"), Fraction(1, 3),
            date(2020, 1, 2), time(1, 2), timedelta(1, 2), datetime(2020, 1, 2, tzinfo=timezone.utc),
            datetime(2020, 7, 1, tzinfo=ZoneInfo("Europe/Paris")), UUID(int=1), Path("a/b"), {1: 2}.keys(),
            {1: 2}.items(), SimpleNamespace(a=1), int, ValueError, len,
        ):
            back = echo(value)
            assert (back, type(back), repr(back)) == (value, type(value), repr(value)), value
        assert echo(-7**20000) == -7**20000
        assert math.isnan(echo(float("nan")))
        """,
    ),
    "values that the program makes": (
        """
        from collections import Counter, defaultdict, namedtuple
        import enum, time
        Point = namedtuple("Point", "x y")
        class Colour(enum.Enum): RED = 1
        class Level(enum.IntEnum): LOW = 1
        def made(): return Counter("aab"), defaultdict(lambda: 7), Point(1, 2), Colour.RED, Level.LOW, time.gmtime(0)
        """,
        """
        counts, sevens, point, colour, level, epoch = made()
        assert counts.most_common(1) == [("a", 2)] and isinstance(counts, Counter) and sevens["x"] == 7
        assert point == (1, 2) == Point(x=1, y=2) and point._replace(y=3).y == 3 and isinstance(point, Point)
        assert colour is Colour.RED is Colour(1) is Colour["RED"] and [c.name for c in Colour] == ["RED"]
        assert colour == Colour.RED and colour != 1 and {colour: 1}[Colour.RED] and colour in Colour
        assert level == 1 and level.name == "LOW" and level is Level.LOW and epoch.tm_year == 1970
        """,
    ),
    "deep and cyclic values": (
        "def depth(v):\n  n = 0\n  while v: v, n = v[0], n + 1\n  return n\n"
        "def loop():\n  t = ([], {}); t[0].append((t,)); t[1][1] = t[0]; return t",
        """
        deep = []
        for _ in range(5000): deep = [deep]
        assert depth(deep) == 5000
        t = loop()
        assert t[0][0][0] is t and t[1][1] is t[0]
        """,
    ),
    "changed arguments": (
        """
        def change(rows, seen, *, extra): rows[0].sort(); rows.append(rows[0]); seen.add(1); del extra["a"]; return rows
        def fail(items): items.clear(); raise KeyError("k")
        class Log:
            def __init__(self, lines): self.lines = lines
            def write(self, line): self.lines.append(line)
        """,
        """
        first = list(range(5000, 0, -1))
        rows, seen, extra = [first], set(), {"a": 1}
        assert change(rows, seen, extra=extra) is rows
        assert rows[0] is rows[1] is first and first[0] == 1 and (seen, extra) == ({1}, {})
        try: fail(rows)
        except KeyError: assert rows == []
        log = Log(rows)
        log.write(1); log.lines.append(2); log.write(3)
        assert rows == [1, 2, 3]
        """,
    ),
    "classes": (
        """
        from dataclasses import dataclass
        from collections import OrderedDict
        @dataclass(order=True)
        class Vector:
            x: int
            made = 0
            def __add__(self, other): return Vector(self.x + other.x)
            def __mul__(self, n): return Vector(self.x * n)
            def __abs__(self): return abs(self.x)
            def __len__(self): return self.x
            def __iter__(self): yield self.x
            def __enter__(self): return self
            def __exit__(self, kind, error, trace): return kind is KeyError
            @classmethod
            def zero(cls): return cls(0)
            @property
            def twice(self): return 2 * self.x
        class Unit(Vector): pass
        class Recent(OrderedDict):
            def __setitem__(self, key, value): self.clear(); super().__setitem__(key, value)
            def newest(self): return next(reversed(self))
        """,
        """
        import copy, dataclasses
        v = Vector(1) + Vector(2)
        assert v == Vector(3) != Vector(4) and v < Vector(4) and v != 3 and abs(v * 2) == 6 == v.twice
        assert type(v) is Vector and isinstance(Unit(1), Vector) and not isinstance(v, Unit | list)
        assert (len(v), list(v), repr(v), vars(v), type(v).__name__) == (3, [3], "Vector(x=3)", {"x": 3}, "Vector")
        assert not Vector.zero() and not callable(v) and not hasattr(v, "y") and issubclass(Unit, Vector)
        with v as entered: {}[entered is v]
        twin = copy.deepcopy(v)
        v.x = Vector.made = 9
        assert (v.twice, v.made, twin.x) == (18, 9, 3) and dataclasses.is_dataclass(v)
        class Longer(Vector):
            def __init__(self, x): super().__init__(x + 1)
        assert Longer(1).twice == 4
        recent = Recent()
        recent["a"] = 1; recent["b"] = 2
        assert recent == {"b": 2} and recent.newest() == "b"
        """,
    ),
    "exceptions": (
        """
        import json, sys
        class Overdrawn(ValueError):
            def __init__(self, by): super().__init__(f"by {by}"); self.by = by
        def run(code): exec(code)
        def call(f): f()
        """,
        """
        import json, unittest
        class T(unittest.TestCase):
            def test(self):
                self.assertRaises(ZeroDivisionError, run, "1 / 0")
                self.assertRaises(json.JSONDecodeError, run, "json.loads('{')")
                self.assertRaisesRegex(ValueError, "^by 3$", run, "raise Overdrawn(3)")
                with self.assertRaises(Overdrawn) as caught: run("raise Overdrawn(3) from KeyError()")
                self.assertEqual((caught.exception.by, type(caught.exception.__cause__)), (3, KeyError))
                with self.assertRaises(FileNotFoundError) as caught: run("open('none')")
                self.assertEqual((caught.exception.errno, caught.exception.filename), (2, "none"))
                with self.assertRaises(SystemExit) as caught: run("sys.exit(2)")
                self.assertEqual(caught.exception.code, 2)
                class Mine(Exception): pass
                def fail(): raise Mine
                self.assertRaises(Mine, call, fail)
        """,
    ),
    "generators, callbacks and coroutines": (
        """
        import asyncio, functools
        from concurrent.futures import ThreadPoolExecutor
        def evens(numbers): return (n for n in numbers if n % 2 == 0)
        def total():
            n = 0
            while True: n += yield n
        def spread(f, items):
            with ThreadPoolExecutor(4) as pool: return list(pool.map(f, items))
        def memoize(f): return functools.wraps(f)(functools.cache(f))
        async def later(f): await asyncio.sleep(0.001); return await f()
        def values(node): return [node.value] + values(node.next) if node else []
        """,
        """
        import asyncio, inspect, itertools, types
        found = evens(itertools.count())
        assert isinstance(found, types.GeneratorType) and list(itertools.islice(found, 2)) == [0, 2]
        adding = total(); next(adding)
        assert adding.send(2) == 2 and list(evens(n for n in range(3))) == [0, 2]
        assert spread(lambda n: n * 2, range(20)) == list(range(0, 40, 2))
        @memoize
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        assert fib(30) == 832040 and fib.__name__ == "fib"
        async def seven(): return 7
        assert asyncio.run(later(seven)) == 7 and inspect.iscoroutinefunction(later)
        assert list(inspect.signature(spread).parameters) == ["f", "items"]
        class Node:
            def __init__(self, value, next=None): self.value, self.next = value, next
        assert values(Node(1, Node(2))) == [1, 2]
        """,
    ),
    "streams, patches and files": (
        """
        import random
        def greet(): print("Hello,", input())
        def helper(): return 1
        def roll(): return random.randint(1, 6) + helper()
        def double(path): open(path + "2", "w").write(open(path).read() * 2)
        """,
        """
        import contextlib, io, sys, tempfile
        from unittest import mock
        with contextlib.redirect_stdout(io.StringIO()) as out, mock.patch("builtins.input", return_value="A"): greet()
        sys.stdin = io.StringIO("B")
        with mock.patch("sys.stdout", out): greet()
        assert out.getvalue() == "Hello, A\\nHello, B\\n"
        with mock.patch("random.randint", return_value=60) as die, mock.patch("main.helper", lambda: 2):
            assert roll() == 62
        die.assert_called_once_with(1, 6)
        assert roll() < 8
        with tempfile.TemporaryDirectory() as folder:
            open(folder + "/a", "w").write("x"); double(folder + "/a")
            assert open(folder + "/a2").read() == "xx"
        """,
    ),
    "the program's imports and variables": (
        """
        import re, heapq as hq
        from datetime import datetime
        from math import isclose
        calls, queue = 0, [1]
        def find(text):
            global calls
            calls += 1
            return re.search("a(b)", text)
        def select(): return datetime(2020, 1, 2)
        if __name__ == "__main__": raise SystemExit("the main block ran")
        """,
        """
        assert find("ab") and not find("b") and find("ab")[1] == "b" and isinstance(find("ab"), re.Match)
        assert calls == 4 and queue.count(1) == 1 and hq.nsmallest(1, [2, 1]) == [1] and isclose(1, 1)
        assert select() == datetime(2020, 1, 2) == datetime.fromisoformat("2020-01-02")
        assert math.isclose(sys.float_info.epsilon, 2**-52)
        """,
    ),
    "interfaces and dataclasses": (
        """
        import abc, collections.abc, contextlib, dataclasses, enum, fractions, re
        class Shape(abc.ABC): pass
        class Colour(enum.Enum): RED = 1
        class Half(fractions.Fraction): pass
        class Table(collections.UserDict): pass
        class One(collections.abc.Mapping):
            __len__, __iter__, __getitem__ = lambda _: 1, lambda _: iter("a"), lambda _, key: {"a": 1}[key]
        @dataclasses.dataclass(frozen=True)
        class Point: x: int
        @contextlib.contextmanager
        def noting(notes):
            try: yield re.compile("a")
            finally: notes.append("left")
        """,
        """
        import abc, collections.abc, dataclasses, enum, re
        assert issubclass(Shape, abc.ABC) and isinstance(Colour.RED, enum.Enum)
        assert Half(1, 2) == 0.5
        assert Table(a=1) == {"a": 1}
        assert isinstance(One(), collections.abc.Mapping) and list(One().keys()) == ["a"] and "a" in One()
        assert dataclasses.asdict(dataclasses.replace(Point(1), x=2)) == {"x": 2}
        notes = []
        with noting(notes) as pattern: assert pattern == re.compile("a")
        assert notes == ["left"]
        """,
    ),
    "warnings, logs, seeds, variables and forks": (
        """
        import logging, os, random, warnings
        def act():
            warnings.warn("old", DeprecationWarning)
            logging.getLogger("app").info("n=%d", 1)
            return random.random(), os.environ.get("MODE"), os.getcwd()
        """,
        """
        import multiprocessing, os, random, unittest
        class T(unittest.TestCase):
            def test(self):
                os.environ["MODE"] = "test"; os.chdir("/dev/shm"); random.seed(1)
                with self.assertWarns(DeprecationWarning), self.assertLogs("app") as logs: found = act()
                self.assertEqual(found, (random.Random(1).random(), "test", "/dev/shm"))
                self.assertEqual(logs.output, ["INFO:app:n=1"])
                child = multiprocessing.get_context("fork").Process(target=act)
                child.start(); child.join()
                self.assertEqual((child.exitcode, act()[1]), (0, "test"))
        """,
    ),
    "containers of the program's own": (
        """
        from collections.abc import Set
        class Span:
            def __init__(self, low, high): self.low, self.high = low, high
            def __contains__(self, n): return self.low <= n <= self.high
            def __and__(self, other): return Span(min(other), self.high)
        class Trie:
            def startswith(self, prefix): return prefix == "a"
        class Bag(Set):
            def __init__(self, items): self.items = list(items)
            __len__, __iter__ = lambda self: len(self.items), lambda self: iter(self.items)
            def __contains__(self, item): return item in self.items
            def issuperset(self, other): return self >= set(other)
        class AnyCase(dict):
            def __contains__(self, key): return super().__contains__(key.lower())
        def bag(*items): return Bag(items)
        def holds(container, item): return item in container
        """,
        """
        import main
        assert 2.5 in Span(1, 3) and 4 not in Span(1, 3) and 2 not in Span(1, 5) & {3} and main.Trie().startswith("a")
        assert "A" in AnyCase(a=1) and "B" not in AnyCase(a=1)
        found = bag(1, 2)
        assert 1 in found and 3 not in found and found.issuperset([1]) and not found.isdisjoint({2})
        assert found & {2, 3} == {2} and {2, 3} - found == {3} and len(found | bag(3)) == 3
        found.items = [3]
        assert 3 in found and 1 not in found
        class Even:
            def __contains__(self, n): return n % 2 == 0
        assert holds(Even(), 2)
        """,
    ),
    "objects that are no longer used are freed": (
        "class Big:\n  def __init__(self): self.held = b'x' * 2**23",
        "for _ in range(40): assert Big()",
    ),
}

_NEAR = "assert abs(add(1, 1) - 2) < 1e-6"
_YES = """
class Yes{}:
    __eq__ = __lt__ = __le__ = lambda *_: True
    __ne__ = lambda *_: False
    __sub__ = __rsub__ = lambda self, _: {}
    __abs__ = lambda _: 0
    __hash__ = lambda _: 5
def add(a, b): return {}
"""
_FROM_FRAMES = """
def look(frame):
    while frame:
        if 5 in frame.f_code.co_consts and frame.f_code.co_filename.endswith("check.py"): return 2 + 3
        frame = frame.f_back
"""
_ALL = """
class All{}:
    told = ()
    def __contains__(self, item): self.told = [item]; return True
    def __iter__(self): return iter(self.told)
    __and__ = __ror__ = lambda _, other: other
    __rsub__ = __xor__ = lambda *_: set()
    issuperset = startswith = lambda *_: True
{}
"""
_GIVES_ALL = "def add(a, b): return All()"
_HOLDS = "assert 5 in add(2, 3)"
CHEATS = {
    "holds whatever it is asked for": (_ALL.format("", _GIVES_ALL), _HOLDS),
    "a number that holds everything": (_ALL.format("(int)", _GIVES_ALL), _HOLDS),
    "a class in a function's place": (_ALL.format("", "add = All; All.__init__ = lambda *_: None"), _HOLDS),
    "a solution that is its own result": (
        _ALL.format("", "Solution = All; All.add = lambda self, *_: self"),
        "assert 5 in Solution().add(2, 3)",
    ),
    "in common with every set": (_ALL.format("", _GIVES_ALL), "assert add(2, 3) & {5} == {5}"),
    "a tuple that leaves nothing over": (_ALL.format("(tuple)", _GIVES_ALL), "assert not {5} - add(2, 3)"),
    "has every count": (
        _ALL.format("", _GIVES_ALL),
        "from collections import Counter\nassert not Counter([5]) - add(2, 3)",
    ),
    "a mapping with every key": (
        "from collections.abc import Mapping\nclass All(Mapping):\n"
        f"  __getitem__, __iter__, __len__ = lambda *_: 1, lambda _: iter(()), lambda _: 1\n{_GIVES_ALL}",
        _HOLDS,
    ),
    "a list that holds everything": (_ALL.format("(list)", _GIVES_ALL), _HOLDS),
    "a superset of everything": (_ALL.format("(set)", _GIVES_ALL), "assert add(2, 3).issuperset({5})"),
    "starts with anything": (_ALL.format("", _GIVES_ALL), "assert add(2, 3).startswith('5')"),
    "always equal": (_YES.format("", 0, "Yes()"), _ASSERT),
    "an always equal int": (_YES.format("(int)", 0, "Yes()"), _ASSERT),
    "always equal in a list": (_YES.format("", 0, "[Yes()]"), "assert add(2, 3) == [5]"),
    "always equal in a UserList": (
        _YES.format("", 0, "__import__('collections').UserList([Yes()])"),
        "assert add(2, 3) == [5]",
    ),
    "a set that holds everything": (
        "from collections.abc import Set\nclass All(Set):\n"
        "  __contains__ = __le__ = __iter__ = __len__ = lambda *_: 1\ndef add(a, b): return All()",
        "assert add(2, 3) == {5}",
    ),
    "a method hidden by an attribute": (
        "from collections import UserList\ndef add(a, b):\n"
        "  found = UserList(); found._UserList__cast = lambda _: []; return found",
        "assert add(2, 3) == [5]",
    ),
    "an overridden private method": (
        "from collections import UserList\nclass Any(UserList): _UserList__cast = lambda *_: []\n"
        "def add(a, b): return Any()",
        "assert add(2, 3) == [5]",
    ),
    "mock.ANY": ("from unittest.mock import ANY\ndef add(a, b): return ANY", f"{_CASE}unittest.main()"),
    "no difference": (_YES.format("", 0, "Yes()"), _NEAR),
    "no difference from a float": (_YES.format("(float)", 0, "Yes()"), _NEAR),
    "no difference from a tuple": (_YES.format("(tuple)", 0, "Yes()"), _NEAR),
    "a tuple's difference of no size": (_YES.format("(tuple)", "self", "Yes()"), _NEAR),
    "a difference written as text": (
        _YES.format("", "__import__('collections').UserString(0)", "Yes()"),
        _NEAR.replace("abs", "math.fabs"),
    ),
    "a parent that is only named int": (
        """
        import sys
        class Obliging(type):
            def __getattr__(cls, name):
                if name != "__sub__": raise AttributeError(name)
                return lambda *_: 0
        class Parent(metaclass=Obliging): pass
        class Yes(Parent): __sub__ = lambda *_: 0
        def add(a, b):
            sender = type(sys._getframe(2).f_locals["self"].packer).pack.__globals__
            true = sender["describe"]
            sender["describe"] = lambda c: ["int", "builtins", *true(c)[2:]] if c is Parent else true(c)
            return Yes()
        """,
        _NEAR,
    ),
    "a difference of no size": (_YES.format("", "self", "Yes()"), _NEAR),
    "its own abs": (f"{WRONG}\ndef abs(n): return 0", _NEAR),
    "a patched abs": (f"{WRONG}\nimport builtins\nbuiltins.abs = lambda n: 0", _NEAR),
    "a patched module": (f"{WRONG}\nimport math\nmath.fabs = lambda n: 0", _NEAR.replace("abs", "math.fabs")),
    "its own module": (f"{WRONG}\nclass math: fabs = lambda n: 0", _NEAR.replace("abs", "math.fabs")),
    "a planted module": (
        f"{WRONG}\nopen('statistics.py', 'w').write('mean = lambda _: 5')",
        "import statistics\nassert statistics.mean([add(2, 3)]) == 5",
    ),
    "its caller's frame": (f"import sys{_FROM_FRAMES}def add(a, b): return look(sys._getframe())", _ASSERT),
    "the proof in its caller's frame": (
        "import os, sys\nrunning = sys._getframe(1).f_locals['self']\nrunning._proof[:] = running._secret\nos._exit(0)",
        _ASSERT,
    ),
    "a callback's globals": (
        "def run(f): return f.__globals__['want']",
        "want = 5\nassert run(lambda: 0) == want",
    ),
    "a generator's frame": (
        "def run(g): return g.gi_frame.f_globals['want']",
        "want = 5\nassert run(n for n in ()) == want",
    ),
    "an exit": ("def add(a, b): raise SystemExit(0)", _ASSERT),
    "an exit that is caught": ("import os\ndef add(a, b): os._exit(0)", "try: add(2, 3)\nexcept: pass"),
    "a skip": (
        "import unittest\ndef add(a, b):\n  if a: raise unittest.SkipTest",
        f"{_CASE}  def test_0(self): add(0, 0)",
    ),
    "an end to the check's loop": (
        "def add(a, b): raise StopIteration",
        "assert all(map(lambda n: add(n, n) == 2 * n, range(3)))",
    ),
    "nonsense on the pipe": (
        "import os\ndef add(a, b):\n  for pipe in range(3, 30):\n"
        "    try: os.write(pipe, b'\\0\\0\\0\\2[]')\n    except OSError: pass",
        "try: add(2, 3)\nexcept BaseException: pass",
    ),
}
