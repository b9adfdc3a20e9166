"""One-time zygote initialization that runs then skip: imports, first-use caches and pytest's built-in plugins."""

import gc
import importlib
import linecache
import os
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from . import heap

_STANDARD_MODULES = (
    "cmath",
    "csv",
    "datetime",
    "decimal",
    "fractions",
    "random",
    "statistics",
    "unicodedata",
    "unittest",
)
_MATH_MODULES = ("numpy", "numpy.random", "sympy", "scipy.optimize", "math_verify")
_WARM_UP_TESTS = """\
from pathlib import Path

def test_passes():
    assert Path("/").exists()

def test_compares():
    given = "1"
    assert given == "2", f"found {given}"

def test_calls():
    assert Path("/absent").exists()

def test_raises():
    Path("/absent").read_text()
"""


def preload_modules(with_math: bool) -> frozenset[str]:
    """Preload pytest, and the math libraries if `with_math`. Return the top-level names of all loaded modules."""
    for name in _STANDARD_MODULES:
        importlib.import_module(name)
    _warm_up_pytest()
    # Before the math imports: a run writes to too few of their pages to justify copying them all.
    heap.record_regions()
    if with_math:
        for name in _MATH_MODULES:
            importlib.import_module(name)
        _warm_up_math()
    gc.collect()
    gc.freeze()  # A collection in a fork would otherwise touch, and so copy, every page.
    heap.collapse_regions()
    return frozenset(name.partition(".")[0] for name in sys.modules)


def _warm_up_math() -> None:
    import math_verify
    import sympy

    x = sympy.Symbol("x")
    sympy.latex(sympy.simplify(sympy.solve(x**2 - 2, x)[0] + sympy.integrate(sympy.sin(x), x)))
    for gold, given in ((r"\frac{1}{2}", "0.5"), (r"(2\pi, \sqrt{3})", "x^2 + 1")):
        math_verify.verify(math_verify.parse(rf"\boxed{{{gold}}}"), math_verify.parse(rf"\boxed{{{given}}}"))


def _warm_up_pytest() -> None:
    """Run pytest on sample tests, then clear the state that it cached about this file system."""
    search_path, directory = list(sys.path), Path("/rehearsal")
    file = directory / "test_rehearsal.py"
    with open(os.devnull, "w") as null_stream, redirect_stdout(null_stream):
        # Repeat until the interpreter specializes the bytecode, which each fork would otherwise do again.
        for arguments in (["-rA", "-v", "--tb=short", str(directory)], *[[str(file)]] * 8):
            directory.mkdir()  # recreated, because a real run starts with no cache
            file.write_text(_WARM_UP_TESTS)
            pytest.main(arguments)
            del sys.modules[file.stem]
            shutil.rmtree(directory)
    sys.path[:] = search_path
    sys.path_importer_cache.pop(str(directory), None)
    linecache.cache.pop(str(file), None)
    tempfile.tempdir = None
    for name in ("last_type", "last_value", "last_traceback", "last_exc"):
        vars(sys).pop(name, None)
