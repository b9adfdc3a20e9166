"""Emulates a newly started `python3` in a fork, for the command lines that allow it."""

import atexit
import builtins
import gc
import io
import linecache
import os
import runpy
import signal
import sys
import threading
from collections import namedtuple
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, NoReturn

_BIN_DIRECTORY = os.path.dirname(sys.executable)
_PYTEST_TARGETS = ("pytest", f"{_BIN_DIRECTORY}/pytest")
# Prefixes of the variables that the interpreter or a preloaded library reads only at startup.
_STARTUP_VARIABLE_PREFIXES = (
    b"PYTHON",
    b"LANG",
    b"LC_",
    b"LD_",
    b"TZ",
    b"OMP_",
    b"OPENBLAS_",
    b"SYMPY_",
    b"MPMATH_",
    b"NPY_",
)
_OPTION_FOR_VARIABLE = {b"PYTHONUNBUFFERED": "-u", b"PYTHONDONTWRITEBYTECODE": "-B"}
_FILE_TYPES = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
_FLAG_NAMES = [name for name in dir(sys.flags) if not name.startswith(("_", "n_", "count", "index"))]
_Flags = namedtuple("_Flags", _FLAG_NAMES)  # type: ignore[misc]


def _filter_startup_variables(variables: dict[bytes, bytes]) -> dict[bytes, bytes]:
    return {
        name: value
        for name, value in variables.items()
        if name.startswith(_STARTUP_VARIABLE_PREFIXES) and name not in _OPTION_FOR_VARIABLE
    }


_ZYGOTE_STARTUP_VARIABLES = _filter_startup_variables(dict(os.environb))


@dataclass
class Invocation:
    command: list[str]  # the argv of the real interpreter
    variables: dict[bytes, bytes]
    working_directory: str
    options: set[str]
    mode: str  # "-m", "-c" or "script"
    target: str
    arguments: list[str]
    first_path: str | None

    @property
    def is_pytest(self) -> bool:
        return self.target in _PYTEST_TARGETS


def parse_invocation(
    program: str, arguments: list[str], variables: dict[bytes, bytes], directory: str, loaded_modules: frozenset[str]
) -> Invocation | None:
    """Parse a call of `program` with `arguments`. Return None if only the real interpreter can run it correctly."""
    if program == "pytest":
        program, arguments = "python3", [f"{_BIN_DIRECTORY}/pytest", *arguments]
    options, remaining = set(), list(arguments)
    while remaining and remaining[0] in ("-I", "-u", "-B"):
        options.add(remaining.pop(0))
    if "-I" not in options:
        options |= {option for name, option in _OPTION_FOR_VARIABLE.items() if variables.get(name, b"0").strip(b"0")}

    mode: str
    match remaining:
        case ["-m" | "-c" as mode, target, *remaining]:
            first_path = directory if mode == "-m" else ""
        case [target, *remaining] if target.endswith((".py", "/pytest")) and os.path.isfile(
            os.path.join(directory, target)
        ):
            mode, first_path = "script", os.path.dirname(os.path.realpath(os.path.join(directory, target)))
        case _:
            return None
    # A file named like a loaded module, such as a pytest.py left as an answer, could shadow that module.
    search_paths = {"/tests"} | (set() if "-I" in options else {first_path or directory})
    if target not in _PYTEST_TARGETS:
        search_paths.add(directory)
    if _filter_startup_variables(variables) != _ZYGOTE_STARTUP_VARIABLES or any(
        name.partition(".")[0] in loaded_modules
        for search_path in search_paths - {_BIN_DIRECTORY}
        for name in _list_importable_names(search_path)
    ):
        return None
    command = [f"{_BIN_DIRECTORY}/{program}", *arguments]
    return Invocation(
        command, variables, directory, options, mode, target, remaining, None if "-I" in options else first_path
    )


def _list_importable_names(directory: str) -> list[str]:
    names = os.listdir(directory) if os.path.isdir(directory) else []
    return [name for name in names if "." not in name or name.endswith((".py", ".pyc", ".so"))]


def run_invocation(invocation: Invocation) -> NoReturn:
    main_module = _initialize_interpreter(invocation)
    exit_code = 0
    try:
        if invocation.mode == "-m":
            runpy._run_module_as_main(invocation.target)  # type: ignore[attr-defined]
        else:
            exec(_compile_target(invocation, main_module), vars(main_module))
    except SystemExit as system_exit:
        exit_code = _resolve_exit_code(system_exit.code)
    except BaseException as error:
        traceback = error.__traceback__ and error.__traceback__.tb_next
        _flush_streams(sys.stderr, *[sys.stdout] * (invocation.mode == "script"))
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        exit_code = 130 if isinstance(error, KeyboardInterrupt) else 1
    _finalize_interpreter(main_module)
    os._exit(exit_code)


def _initialize_interpreter(invocation: Invocation) -> ModuleType:
    os.chdir(invocation.working_directory)
    for name in os.environb.keys() - invocation.variables.keys():
        del os.environb[name]
    os.environb.update(invocation.variables)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()

    isolated = int("-I" in invocation.options)
    sys.dont_write_bytecode = "-B" in invocation.options
    sys.flags = _Flags(*(getattr(sys.flags, name) for name in _FLAG_NAMES))._replace(  # type: ignore
        isolated=isolated,
        ignore_environment=isolated,
        no_user_site=isolated,
        safe_path=bool(isolated),
        dont_write_bytecode=int(sys.dont_write_bytecode),
    )
    if "-u" in invocation.options:
        for attribute, descriptor in (("stdout", 1), ("stderr", 2)):
            errors = getattr(sys, attribute).errors
            stream = io.TextIOWrapper(io.FileIO(descriptor, "w", closefd=False), "utf-8", errors, write_through=True)
            setattr(sys, attribute, stream)
            setattr(sys, f"__{attribute}__", stream)
    sys.executable, sys.orig_argv = invocation.command[0], invocation.command
    sys.argv = [invocation.target if invocation.mode == "script" else invocation.mode, *invocation.arguments]
    if invocation.first_path is not None:
        sys.path.insert(0, invocation.first_path)
    main_module = sys.modules["__main__"] = ModuleType("__main__")
    vars(main_module).update(__builtins__=builtins)
    return main_module


def _compile_target(invocation: Invocation, main_module: ModuleType) -> CodeType:
    try:
        if invocation.mode == "-c":
            source = f"{invocation.target}\n"
            exit_code = compile(source, "<string>", "exec", dont_inherit=True)
            # As the interpreter does for -c, so that tracebacks show the source lines.
            linecache._register_code(exit_code, source, "<string>")  # type: ignore[attr-defined]
            return exit_code
        path = os.path.join(invocation.working_directory, invocation.target)
        vars(main_module).update(__file__=path, __loader__=SourceFileLoader("__main__", path))
        with open(path, "rb") as script:
            return compile(script.read(), path, "exec", dont_inherit=True)
    except Exception:
        # No code has run yet, so exec the real interpreter and let it report the error.
        os.execve(invocation.command[0], invocation.command, invocation.variables)


def _resolve_exit_code(exit_value: object) -> int:
    if exit_value is None or isinstance(exit_value, int):
        return (exit_value or 0) & 0xFF
    _flush_streams(sys.stdout)
    print(exit_value, file=sys.stderr)
    return 1


def _finalize_interpreter(main_module: ModuleType) -> None:
    """Perform the observable parts of interpreter shutdown. The rest is slow and only frees memory."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    _flush_streams(sys.stdout, sys.stderr)
    # Flush unclosed files. Preloaded objects are frozen, so gc lists only the objects of this call.
    _flush_streams(*(instance for instance in gc.get_objects() if type(instance) in _FILE_TYPES))
    for name in [name for name in vars(main_module) if not name.startswith("__")]:
        vars(main_module)[name] = None
    _flush_streams(sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)


def _flush_streams(*streams: Any) -> None:
    for stream in streams:
        with suppress(Exception):
            stream.flush()
