"""Shares probe results between tasks that differ only in their answer.

A verifier with a tolerance or a parser can reject 43 for 42 and accept 1001 for 1000. So results are shared only if
the verifier's source shows that it does nothing but test the stripped text for equality.
"""

import ast
import hashlib
import json
import re
import tomllib
from dataclasses import replace
from functools import lru_cache

from sandbox.bundles import Files
from sandbox.verifiers.probing.probes import Probe

MAX_ANSWER_LENGTH = 200

_PLACEHOLDER = b"@MATHVET_ANSWER@"
# Text that can end a string literal, that bash expands, or that pass_ratio reads when a verifier prints it.
_ACTIVE_TEXT = re.compile(r"""["`$✓✗✘]|\\\Z|pass|fail|error|success|skip|test|interrupt|\b(?:ok|in)\b""", re.IGNORECASE)
_HEADER_COMMENTS = re.compile(rb"\A(#!.*+\n)?(?:# (?!.*coding)[\w .:/-]*+\n)*+")
_RUN_DIRECTORIES = ("tests/", "solution/", "environment/")
# One line of a test.sh that only runs test files and writes the reward.
_WRAPPER_LINE = re.compile(
    rb"""(?:\s++|\#.*+|[;\[\]]|&&|\|\||\$\?|(?:if|then|else|fi|exit|set|mkdir|echo|cd|pipefail|python3?|pytest)\b
    |-(?!c\b)[\w=-]++|no:cacheprovider|\d++|\w++=(?:\d++|\$\?)|"?\$\w++"?|/tests(?:/\w++\.py)?|/app(?![\w/])
    |(?:>\s*+)?/logs/verifier(?:/reward\.txt)?|"[\w .:!]*+")*+""",
    re.VERBOSE,
)
_NEUTRAL_CALLS = {
    *("Path", "open", "exists", "isfile", "is_file", "is_symlink", "read", "read_text", "read_bytes", "decode"),
    *("print", "exit"),
}
_NEUTRAL_NODES = (
    *(ast.Module, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.arguments, ast.arg, ast.keyword, ast.Return),
    *(ast.Assign, ast.Assert, ast.Expr, ast.If, ast.IfExp, ast.With, ast.withitem, ast.BoolOp, ast.boolop),
    *(ast.UnaryOp, ast.Not, ast.Compare, ast.Eq, ast.NotEq, ast.Name, ast.Attribute, ast.Constant, ast.expr_context),
    ast.JoinedStr,
)


class SharedProbes:
    """The probes that were run for one group of tasks. Threads that race only repeat a run."""

    def __init__(self) -> None:
        self._probes_by_kind: dict[str, Probe] = {}

    def infer_probe(self, kind: str, answer: str | None) -> Probe | None:
        probe = self._probes_by_kind.get(kind)
        return replace(probe, answer=answer, output="", inferred=True) if probe else None

    def add_probe(self, probe: Probe) -> None:
        # A run that was stopped may have been slowed by the machine's load.
        if probe.reward is not None:
            self._probes_by_kind.setdefault(probe.kind, replace(probe, output=""))


class ProbeCache:
    """The groups of tasks that one audit has seen, on one runner."""

    def __init__(self) -> None:
        self._groups: dict[tuple[object, ...], SharedProbes] = {}

    def get_group(self, files: Files, expected: str | None, solution_probe: Probe) -> SharedProbes | None:
        """Return the group with the same template and solution result, or None if the task needs every probe run."""
        template_digest = _compute_template_digest(files, expected) if expected else None
        if template_digest is None:
            return None
        outcome = (solution_probe.kind, solution_probe.reward, solution_probe.pass_ratio, solution_probe.parsed)
        return self._groups.setdefault((template_digest, *outcome), SharedProbes())


def _compute_template_digest(files: Files, answer: str) -> str | None:
    if len(answer) > MAX_ANSWER_LENGTH or not answer.isprintable() or answer != answer.strip():
        return None
    if _ACTIVE_TEXT.search(answer) or any(_PLACEHOLDER in data for data in files.values()):
        return None
    template = {
        name: _remove_answer(name, data, answer)
        for name, data in sorted(files.items())
        if name.startswith(_RUN_DIRECTORIES) or name == ".harborignore"
    }
    if not _compares_exactly(tuple((name, data) for name, data in template.items() if name.startswith("tests/"))):
        return None
    settings = tomllib.loads(files.get("task.toml", b"").decode("utf-8-sig"))
    run_settings = {name: value for name, value in settings.items() if name not in ("metadata", "task")}
    return hashlib.sha256(repr((template, run_settings)).encode()).hexdigest()


def _remove_answer(name: str, data: bytes, answer: str) -> bytes:
    if name.startswith("environment/"):
        return data
    if not name.endswith((".py", ".sh")):
        return _PLACEHOLDER if data == f"{answer}\n".encode() else data
    script = _HEADER_COMMENTS.sub(rb"\1", data)
    for literal in (f'"{answer}"', json.dumps(answer)):
        script = script.replace(literal.encode(), b'"%s"' % _PLACEHOLDER)
    return script


@lru_cache(maxsize=32)
def _compares_exactly(verifier_files: tuple[tuple[str, bytes], ...]) -> bool:
    """Return whether the verifier has one comparison, for equality, and no operation on text except strip()."""
    nodes: list[ast.AST] = []
    for name, data in verifier_files:
        if name == "tests/test.sh":
            if not all(map(_WRAPPER_LINE.fullmatch, data.splitlines())):
                return False
        elif name.endswith(".py"):
            if re.search(rb"\\[^n]", data):  # ast.parse would print a warning for an invalid escape
                return False
            try:
                nodes += ast.walk(ast.parse(data))
            except SyntaxError, ValueError, RecursionError, MemoryError:
                return False
        elif data != _PLACEHOLDER:
            return False
    function_names = _NEUTRAL_CALLS | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    comparison_count = sum(isinstance(node, ast.cmpop) for node in nodes)
    return comparison_count == 1 and all(_is_neutral_node(node, function_names) for node in nodes)


def _is_neutral_node(node: ast.AST, function_names: set[str]) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr="strip"), args=[]):
            return True
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=arguments):
            return name in function_names and not (
                name == "read" and isinstance(node.func, ast.Attribute) and arguments
            )
        case ast.alias(asname=None) | ast.FormattedValue(format_spec=None):
            return True
    return isinstance(node, _NEUTRAL_NODES)
