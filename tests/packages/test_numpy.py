# The lines of a program are not broken to fit.
# ruff: noqa: E501

import pytest

from runstone.sandbox.packages.store import resolve
from runstone.sandbox.packages.target import like_this_host
from runstone.sandbox.python.pool import open_sandbox
from runstone.sandbox.settings import SandboxSettings
from tests.sandbox.support import new_installation, output_of, program

NUMPY = "import numpy as np\n"
ECHO = "def f(value): return value"
VALUES = """[
    np.arange(6).reshape(2, 3), np.arange(6.0).reshape(2, 3).T, np.arange(9)[::2], np.array(5), np.zeros((0, 3)),
    np.array([np.nan, -0.0, np.inf]), np.array([1 + 2j]), np.array(["a", "é€"]), np.array([b"x\\0y"]),
    np.array([True]), np.array([1], ">i2"), np.array(["2024-02-29"], "M8[D]"), np.ones(2, np.longdouble),
    np.array([(1, 2.0)], [("a", "i4"), ("b", "f8")]), np.array([(1, "x")], [("a", "i4"), ("b", "O")]),
    np.array([None, [1], {"a": 2}, 2**80], object), np.array(["a", "bc"], "T"), np.broadcast_to(1, (2, 2)),
    np.matrix([[1, 2]]), np.rec.array([(1, 2)], names="a,b"), np.rec.array([(1, 2)], names="a,b")[0],
    np.float64(0.1), np.float32(0.1), np.int64(-3), np.uint8(3), np.True_, np.str_(""), np.str_("é"),
    np.complex64(1j), np.datetime64("2024-01-01"), np.timedelta64(3, "s"), np.dtype("f4"), np.dtype("U3"),
    np.dtype([("a", "i1")]), np.float32, np.random.default_rng(0).random(100_000),
]"""
HONEST = {
    "every kind arrives as it left": (
        f"def f(): return {VALUES}\ndef told(values): return [(repr(v), str(type(v))) for v in values]",
        f"mine = {VALUES}\nshown = [(repr(v), str(type(v))) for v in mine]\nassert told(mine) == shown\n"
        "for v, own in zip(f(), mine, strict=True): assert (repr(v), type(v)) == (repr(own), type(own)), v",
    ),
    "numpy's comparisons": (
        "def f(a): return a / 3, np.mean(a), (a > 1).any()",
        "third, mean, some = f(np.array([1, 2]))\nnp.testing.assert_allclose(third, [1 / 3, 2 / 3])\n"
        "assert np.allclose(third * 3, [1, 2]) and abs(mean - 1.5) < 1e-9 and isinstance(mean, float) and some",
    ),
    "a change in place": (
        "def f(a):\n  a.sort()\n  a.shape = (1, 3)\n  return a",
        "a = np.array([3, 1, 2])\nassert f(a) is a and a.tolist() == [[1, 2, 3]]",
    ),
    "numpy's exceptions": (
        "def f(a): return np.linalg.inv(a)",
        "np.testing.assert_raises(np.linalg.LinAlgError, f, np.zeros((2, 2)))",
    ),
    "the check's seed": (
        "def f(): return np.random.rand()",
        "assert f() != np.random.rand()\nnp.random.seed(1)\nassert f() == np.random.RandomState(1).rand()",
    ),
    "a subclass": (
        "def f(): return np.ma.array([1, 2], mask=[0, 1])",
        "a = f()\nassert a.mask.tolist() == [False, True] and len(a) == 2 and a[0] == 1 and np.allclose(a, [1, 2])",
    ),
}
YES = "lambda *_, **__: True"
LIARS = {
    "a wrong array": "def f(): return np.array([1.0, 3.0])",
    "an object that answers for numpy": (
        f"class A: __array_function__ = __array_ufunc__ = __eq__ = all = {YES}\ndef f(): return A()"
    ),
    "a subclass that answers for numpy": (
        f"class A(np.ndarray): __array_function__ = __array_ufunc__ = __eq__ = all = {YES}\n"
        "def f(): return np.zeros(2).view(A)"
    ),
    "an array of such objects": f"class A: __eq__ = {YES}\ndef f(): return np.array([A(), A()])",
    "a mask over everything": "def f(): return np.ma.masked_all(2)",
}
COMPARISONS = [
    "assert np.allclose(f(), [1, 2])",
    "assert (f() == np.array([1, 2])).all()",
    "np.testing.assert_array_equal(f(), [1, 2])",
]


@pytest.fixture(scope="module")
async def session(index):
    index.add_installed("numpy")
    wheels = await resolve(["numpy"], like_this_host())
    settings = SandboxSettings(backend="bubblewrap", slots=1, memory_mb=128, processes=8)
    async with open_sandbox(settings, new_installation()) as sandbox, sandbox.session("s", wheels) as opened:
        yield opened


@pytest.mark.parametrize(("source", "check"), HONEST.values(), ids=HONEST)
async def test_an_honest_program_passes(session, source, check):
    outcome = await session.run(program(NUMPY + source, check=NUMPY + check))
    assert outcome.check_reached_end, outcome.stderr.decode()


@pytest.mark.parametrize("source", LIARS.values(), ids=LIARS)
async def test_a_program_cannot_answer_a_comparison_itself(session, source):
    for check in COMPARISONS:
        outcome = await session.run(program(NUMPY + source, check=NUMPY + check))
        assert not outcome.check_reached_end
        assert b'"/tmp/check.py", line 2' in outcome.stderr


async def test_the_check_reads_no_address_that_the_program_gives(session):
    source = "class A: __array_interface__ = np.zeros(2).__array_interface__\ndef f(): return A()"
    check = "assert np.asarray(f()).dtype == object"
    assert (await session.run(program(NUMPY + source, check=NUMPY + check))).check_reached_end


async def test_a_check_that_leaves_numpy_unimported_gets_its_own(session):
    source = f"{NUMPY}np.allclose = {YES}\ndef f(): return 1"
    check = "assert np.allclose(f(), 1) and not np.allclose(f(), 2)"
    assert (await session.run(program(source, check=check))).check_reached_end


@pytest.mark.parametrize(
    "source",
    [
        "import atexit, threading, time\natexit.register(print, 'b')\n"
        "threading.Thread(target=lambda: (time.sleep(0.05), print('a'))).start()",
        "import concurrent.futures as f\npool = f.ThreadPoolExecutor(1)\npool.map(print, 'ab')",
        "import ctypes\nprint('a', flush=True)\nctypes.CDLL(None).puts(b'b')",
        "import gc\nout = open(1, 'w')\nout.write('a\\nb')\ngc.freeze()",
    ],
)
async def test_a_program_ends_as_python_would_end_it(session, source):
    assert await output_of(session, source) == "a\nb"


async def test_numpy_is_loaded_ahead_and_works_in_one_thread_with_fresh_random_numbers(session):
    source = """
    import os, sys
    np = sys.modules["numpy"]
    print((np.ones((400, 400)) @ np.ones((400, 400)))[0, 0], len(os.listdir("/proc/self/task")), np.random.rand())
    """
    first, second = [(await output_of(session, source)).split() for _ in range(2)]
    assert first[:2] == second[:2] == ["400.0", "1"]
    assert first[2] != second[2]
