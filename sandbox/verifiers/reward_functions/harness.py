"""Runs INSIDE the sandbox: loads a reward function once, and scores the replies of many rows with it.

Reads `request.json`. Writes one line of JSON for the load, then one for each row. The calls run in a forked worker,
which is replaced if it hangs or dies, so that this affects one row only.
"""

import importlib.util
import inspect
import json
import math
import os
import re
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

MODULE_NAME = "reward_function"
MAX_ERROR_LENGTH = 300
DEFAULT_FUNCTION_NAMES = ("compute_score", "reward_func", "accuracy_reward")
REFERENCE_COLUMNS = ("solution", "answer", "ground_truth", "reference", "reference_answer", "label", "labels", "target")
REFERENCE_PARAMETER = re.compile(r"gold|truth|reference|expected|target|label|(?:^|_)(?:gt|ref|true|correct)(?:_|$)")

Json = dict[str, Any]
Scorer = Callable[[Json, str], Any]


def format_error(error: BaseException) -> str:
    text = "".join(traceback.format_exception_only(error)).strip()[-MAX_ERROR_LENGTH:]
    return text.encode(errors="replace").decode().replace("\0", "?")


def list_required_parameters(function: Callable[..., Any]) -> list[str]:
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def build_keyword_caller(function: Callable[..., Any]) -> Callable[[Json], Any]:
    """Return a wrapper that passes `function` those keywords that it accepts."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
        return lambda keywords: function(**keywords)
    return lambda keywords: function(**{name: value for name, value in keywords.items() if name in parameters})


def build_scorer(function: Callable[..., Any], uses_messages: bool) -> Scorer | None:
    """Return an adapter for the trainer signature of `function`, or None if it has none."""
    names, call = set(inspect.signature(function).parameters), build_keyword_caller(function)

    def score_trl(row: Json, reply: str) -> Any:
        prompt, completion = row["question"], reply
        columns = {**dict.fromkeys(REFERENCE_COLUMNS, row["reference"]), **row["columns"]}
        if uses_messages:
            columns["prompts"] = [{"role": "user", "content": prompt}]
            columns["completions"] = [{"role": "assistant", "content": completion}]
        else:
            columns.update(prompts=prompt, completions=completion)
        return call({name: [value] for name, value in columns.items()})

    def score_openrlhf(row: Json, reply: str) -> Any:
        prompt = row["question"] + "\n"
        return function([prompt + reply], [prompt], [row["reference"]])

    def score_verl(row: Json, reply: str) -> Any:
        columns = row["columns"]
        context = {"data_source": columns.get("data_source", ""), "extra_info": columns.get("extra_info") or {}}
        return call({"solution_str": reply, "ground_truth": row["reference"], **context})

    if "completions" in names:
        return score_trl
    if "queries" in names:
        return score_openrlhf
    if {"solution_str", "ground_truth"} <= names:
        return score_verl
    match [bool(REFERENCE_PARAMETER.search(name.lower())) for name in list_required_parameters(function)]:
        case [True, False]:
            return lambda row, reply: function(row["reference"], reply)
        case [_, _]:
            return lambda row, reply: function(reply, row["reference"])
    return None


def load_scorer(function_name: str) -> tuple[Scorer | None, Json]:
    """Import the file. Return the scorer, or None if the choice is not unique, and the names of the candidates."""
    path = Path(f"{MODULE_NAME}.py").resolve()
    spec = importlib.util.spec_from_file_location(MODULE_NAME, path)
    assert spec and spec.loader
    sys.modules[MODULE_NAME] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    # TRL passes strings or chat messages, depending on the data set. Code for messages reads the key "content".
    uses_messages = bool(re.search(rb"""["']content["']""", path.read_bytes()))
    functions = {
        name: value
        for name, value in vars(module).items()
        if callable(value)
        and (
            name in (function_name, *DEFAULT_FUNCTION_NAMES)
            or (inspect.isfunction(value) and value.__module__ == MODULE_NAME and not name.startswith("_"))
        )
    }
    scorers = {name: scorer for name, value in functions.items() if (scorer := build_scorer(value, uses_messages))}
    trainer_names = [
        name
        for name in scorers
        if {"completions", "queries", "solution_str"} & set(inspect.signature(functions[name]).parameters)
    ]
    default_names = [name for name in DEFAULT_FUNCTION_NAMES if name in scorers][:1]
    names = [function_name] if function_name else default_names or trainer_names or list(scorers)
    if len(names) == 1 and names[0] in scorers:
        return scorers[names[0]], {"function_name": names[0]}
    return None, {"candidates": list(scorers)}


def convert_reward(result: Any) -> float:
    """Return the number in `result`: a number, a sequence or tensor of one, or a dict that holds one."""
    value = result
    if isinstance(value, dict):
        value = next((value[key] for key in ("score", "rewards", "reward") if key in value), None)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) == 1:
        return convert_reward(value[0])
    if not hasattr(value, "__float__") or not math.isfinite(value):
        raise TypeError(f"the function returned {result!r:.100}, not a finite number")
    return float(value)


def run_worker(scorer: Scorer, rows: list[Json], descriptor: int) -> None:
    for row in rows:
        for reply in row["replies"]:
            try:
                outcome: Json = {"reward": convert_reward(scorer(row, reply))}
            except BaseException as error:
                outcome = {"error": format_error(error)}
            os.write(descriptor, json.dumps(outcome).encode() + b"\n")


def iter_outcomes(descriptor: int, timeout: float) -> Iterator[Json]:
    """Yield the worker's outcomes. If it hangs or dies, the last one says so, and has the key "fatal"."""
    buffer = b""
    while select.select([descriptor], [], [], timeout)[0]:
        if not (data := os.read(descriptor, 65536)):
            yield {"error": "The process exited during the call.", "fatal": True}
            return
        *lines, buffer = (buffer + data).split(b"\n")
        yield from map(json.loads, lines)
    yield {"timed_out": True, "fatal": True}


def iter_worker_rows(scorer: Scorer, rows: list[Json], timeout: float) -> Iterator[list[Json]]:
    """Fork a worker, and yield the outcomes of each of `rows`, up to the first row on which it hangs or dies."""
    read_descriptor, write_descriptor = os.pipe()
    if not (pid := os.fork()):
        try:
            run_worker(scorer, rows, write_descriptor)
        finally:
            os._exit(0)
    os.close(write_descriptor)
    outcomes = iter_outcomes(read_descriptor, timeout)
    try:
        for row in rows:
            row_outcomes = []
            for _reply in row["replies"]:
                row_outcomes.append(next(outcomes))
                if "fatal" in row_outcomes[-1]:
                    yield row_outcomes
                    return
            yield row_outcomes
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(read_descriptor)


def main() -> None:
    request = json.loads(Path("request.json").read_bytes())
    reports = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    print("started", file=reports, flush=True)
    try:
        scorer, load_report = load_scorer(request["function_name"])
    except BaseException as error:
        scorer, load_report = None, {"error": format_error(error)}
    print(json.dumps(load_report), file=reports, flush=True)
    rows, done_count, deadline = request["rows"], 0, time.monotonic() + request["run_seconds"]
    output_bytes = 0
    while scorer and done_count < len(rows):
        for outcomes in iter_worker_rows(scorer, rows[done_count:], request["call_seconds"]):
            line = json.dumps(outcomes)
            print(line, file=reports, flush=True)
            done_count += 1
            output_bytes += len(line) + 1
            if time.monotonic() > deadline or output_bytes > request["max_output_bytes"]:
                os._exit(0)
    os._exit(0)  # Without waiting for threads that the file started.


if __name__ == "__main__":
    main()
