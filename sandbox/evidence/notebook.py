"""Runs INSIDE the sandbox: executes programs in order with shared state, as a notebook does.

Reads `programs.json`, and writes one line of JSON for each program as it ends, so that a crash loses no earlier result.
"""

import ast
import contextlib
import errno
import importlib
import io
import json
import os
import re
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import Any

MAX_ERROR_LENGTH = 500


class CpuTimeout(BaseException):
    """Not an Exception, so that a program's own `except Exception` cannot swallow it."""


class BoundedOutput(io.StringIO):
    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit

    def write(self, text: str) -> int:
        super().write(text[: max(0, self.limit - self.tell())])
        return len(text)


def raise_timeout(*_signal: object) -> None:
    raise CpuTimeout


def execute_cell(source: str, namespace: dict[str, Any]) -> str:
    """Execute `source` in `namespace`. Return the repr of its final expression, as a notebook shows it, or ""."""
    module = ast.parse(re.sub(r"(?m)^(?:[!%]pip|%matplotlib) .*", "", source), "<program>")
    last_statement = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, "<program>", "exec"), namespace)
    if not isinstance(last_statement, ast.Expr):
        return ""
    value = eval(compile(ast.Expression(last_statement.value), "<program>", "eval"), namespace)
    return "" if value is None else repr(value)


def is_sandbox_limitation(error: BaseException) -> bool:
    cause: BaseException | None = error
    for _depth in range(10):
        if isinstance(cause, ModuleNotFoundError | socket.gaierror | ConnectionError):
            return True
        if isinstance(cause, OSError) and cause.errno == errno.ENETUNREACH:
            return True
        cause = cause and (cause.__cause__ or cause.__context__)
    return False


def run_program(source: str, namespace: dict[str, Any], timeout: float, max_output: int) -> dict[str, Any]:
    stdout, value, status, message = BoundedOutput(max_output), "", "finished", ""
    try:
        with contextlib.redirect_stdout(stdout):
            # Limit CPU time, not wall time, so that machine load cannot make a correct program time out.
            signal.setitimer(signal.ITIMER_PROF, timeout, 0.1)
            try:
                value = execute_cell(source, namespace)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    except CpuTimeout:
        status = "times_out"
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            status = "unsupported" if is_sandbox_limitation(error) else "fails"
            message = "".join(traceback.format_exception_only(error)).strip()[-MAX_ERROR_LENGTH:]
    return {"printed": stdout.getvalue(), "value": value[:max_output], "ending": status, "error": message}


def main() -> None:
    request = json.loads(Path("programs.json").read_text())
    reports = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    signal.signal(signal.SIGPROF, raise_timeout)
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    if any(re.search("multiprocessing|concurrent", source) for source in request["sources"]):
        # The default since Python 3.14, forkserver, cannot import the functions that a program defines. Replacing
        # the default, unlike set_start_method, leaves the program free to choose a start method itself.
        context = importlib.import_module("multiprocessing.context")
        context._default_context._default_context = context._concrete_contexts["fork"]
    # A real module, because pickle and dataclasses look a program's classes up there.
    sys.modules["__main__"] = program = type(sys)("__main__")
    print("started", file=reports, flush=True)
    for source in request["sources"]:
        report = run_program(source, vars(program), request["seconds"], request["max_output"])
        print(json.dumps(report, ensure_ascii=False), file=reports, flush=True)
        if report["ending"] == "times_out":
            break
    os._exit(0)  # Without waiting for threads that a program left running.


if __name__ == "__main__":
    main()
