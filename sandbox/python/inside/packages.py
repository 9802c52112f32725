"""What a supervisor does where its image holds a challenge's packages. No other is sent this module."""

# Importing pathlib would make every fork larger.
# ruff: noqa: PTH208

import atexit
import ctypes
import os
import site
import sys
from importlib import import_module
from importlib.util import find_spec

from runstone.sandbox.python.inside.checking.arrays import ARRAY_FORMS
from runstone.sandbox.python.inside.checking.common_types import INSTALLED
from runstone.sandbox.python.inside.checking.forms import FORMS
from runstone.sandbox.python.inside.checking.tables import TABLE_FORMS
from runstone.sandbox.python.inside.package_folder import USER_BASE, site_folder
from runstone.sandbox.python.inside.program import SHUTDOWN_STEPS

# Each would start a thread for every core of the host, with tens of megabytes for each. No thread survives a
# fork, and sums would differ in their last digits from one worker to the next.
_POOLS = """OPENBLAS_NUM_THREADS OMP_NUM_THREADS MKL_NUM_THREADS BLIS_NUM_THREADS NUMEXPR_NUM_THREADS
NUMBA_NUM_THREADS RAYON_NUM_THREADS POLARS_MAX_THREADS OPENCV_FOR_THREADS_NUM TF_NUM_INTEROP_THREADS
TF_NUM_INTRAOP_THREADS"""
# Slow to import, and known to leave no file, thread or output behind, as not every package does.
_PRELOADED = {"numpy": ("numpy", "numpy.random", "numpy.testing"), "pandas": ("pandas", "pandas.testing")}


def _join_threads() -> None:
    if threading := sys.modules.get("threading"):
        threading._shutdown()


class Packages:
    def __init__(self) -> None:
        self._folder = site_folder("{}.{}".format(*sys.version_info))
        names = os.listdir(self._folder)
        self._has_path_files = any(name.endswith(".pth") for name in names)
        INSTALLED.update(name.partition(".")[0] for name in names if "-" not in name.partition(".")[0])
        FORMS.update(ARRAY_FORMS | TABLE_FORMS)
        os.environ.update(dict.fromkeys(_POOLS.split(), "1"), PYTHONUSERBASE=USER_BASE, MPLBACKEND="Agg")
        # In Python's order. The last writes what a package's C code has printed.
        flush = ctypes.CDLL(None).fflush
        SHUTDOWN_STEPS.update(
            threading=_join_threads, atexit=atexit._run_exitfuncs, ctypes=lambda: flush(None)
        )
        # After the standard library, and before any packages of the image's own.
        others = (at for at, path in enumerate(sys.path) if path.endswith("-packages"))
        sys.path.insert(next(others, len(sys.path)), self._folder)

    def preload(self) -> None:
        # The worker reads its replies from stdout.
        replies = os.dup(1)
        os.dup2(2, 1)
        for package in INSTALLED & _PRELOADED.keys():
            for name in filter(find_spec, _PRELOADED[package]):
                import_module(name)
        sys.stdout.flush()
        os.dup2(replies, 1)
        os.close(replies)
        # A program that imports it again is then noticed, as where nothing is preloaded.
        sys.modules.pop("gc", None)

    def enter(self) -> None:
        """In each fork, once it has given up its privileges."""
        if random := sys.modules.get("numpy.random"):
            # Or every program would draw the numbers that its check draws.
            random.seed(int.from_bytes(os.urandom(4)))
        if self._has_path_files:
            site.addsitedir(self._folder)
