"""Checks that a verifier at most compares one file with one value, so that replacing it loses no behaviour."""

import ast
import re
import shlex
import warnings

from mathvet.errors import UserError
from mathvet.translation import gettext as _
from sandbox.bundles import Files
from sandbox.verifiers.repair import parsing
from sandbox.verifiers.repair.parsing import MAX_SCRIPT_BYTES, SOLUTION_SCRIPT_PATH, TEST_SH_PATH


class RepairError(UserError):
    """The task cannot be repaired and is unchanged. The message gives the reason."""


_ALLOWED_SHELL_WORDS = re.compile(
    r"""if|then|elif|else|fi|echo|cat|tr|xargs|exit|set|pipefail|mkdir|cd|true|test|tee|python3?|pytest
    |no:cacheprovider|-(?![gl][te]$)[\w=-]+|[][!=]=?|\[\[|\]\]|[012]|[;&|<>()]+|\w+=[01]?|(\w+=)?\$([?\w]*|\{[\w\[\]]+\})
    |(\s|\\[nrt]|\[:space:\])*|\{"reward":\ [01](\.0)?\}
    |/app|/tests|/dev/null|/logs/verifier(/[\w.-]*)?""",
    re.VERBOSE,
)
_SHELL_COMPARISON = re.compile(r"(?<!\$\?)(?<!\$\?\")\s(?:[!=]?=|-eq|-ne)\s")  # except of an exit status
_PYTEST_INSTALL = re.compile(r"^[ \t]*(?:python3 -m )?pip3? install(?: -[\w-]+)* pytest\b[^\n;]*$", re.MULTILINE)
_ALLOWED_PYTHON_CALLS = {
    *("Path", "open", "read", "read_text", "exists", "is_file", "isfile", "strip"),
    *("print", "exit", "SystemExit"),
}
_ALLOWED_PYTHON_NODES = (
    *(ast.Module, ast.FunctionDef, ast.arguments, ast.Import, ast.ImportFrom, ast.alias, ast.With, ast.withitem),
    *(ast.Assign, ast.Assert, ast.Expr, ast.If, ast.IfExp, ast.Return, ast.Call, ast.keyword, ast.Attribute, ast.Name),
    *(ast.Try, ast.ExceptHandler, ast.Raise, ast.Constant, ast.JoinedStr, ast.FormattedValue, ast.expr_context),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.BoolOp, ast.And, ast.UnaryOp, ast.Not),
)
_PYTEST_CONFIG_FILES = {"conftest.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini", "__init__.py"}


def check_verifier_replaceable(files: Files) -> None:
    script_paths = parsing.list_verifier_scripts(files)
    if any(len(files.get(name, b"")) > MAX_SCRIPT_BYTES for name in (SOLUTION_SCRIPT_PATH, *script_paths)):
        raise RepairError(_("The task's scripts are too long to be a comparison of one answer."))
    literals = parsing.parse_verifier_literals(files)
    disallowed_code = _find_disallowed_code(files, literals)
    if not literals and (disallowed_code or not _is_answer_file_named(files)):
        raise RepairError(_("No single expected answer was found in the verifier."))
    if SOLUTION_SCRIPT_PATH in files and not parsing.parse_solution_output(files):
        raise RepairError(_("The solution does more than write one answer to a file."))
    if config_path := find_pytest_config(files):
        raise RepairError(_("%(file)s would change how a new verifier runs.") % {"file": config_path})
    if disallowed_code:
        raise RepairError(
            _("%(file)s does more than compare one file with the expected answer: it has “%(code)s”.")
            % {"file": disallowed_code[0], "code": disallowed_code[1][:80]}
        )


def find_pytest_config(files: Files) -> str | None:
    return next((path for name in sorted(_PYTEST_CONFIG_FILES) if (path := f"tests/{name}") in files), None)


def _is_answer_file_named(files: Files) -> bool:
    filename = parsing.get_answer_filename(files).encode()
    return TEST_SH_PATH in files and any(filename in files.get(name, b"") for name in ("instruction.md", TEST_SH_PATH))


def _find_disallowed_code(files: Files, literals: dict[str, parsing.AnswerLiteral]) -> tuple[str, str] | None:
    """Return the path and the text of the first disallowed code. Without `literals`, no comparison is allowed."""
    answer_path, script_paths = f"/app/{parsing.get_answer_filename(files)}", parsing.list_verifier_scripts(files)
    allowed_paths = {answer_path, *(f"/{name}" for name in script_paths if name.endswith(".py"))}
    allowed_paths |= {path.rpartition("/")[2] for path in allowed_paths}
    for name in script_paths:
        script = literals[name].stripped_script if name in literals else parsing.read_script(files, name)
        if name.endswith(".py"):
            code = _find_disallowed_python(script, answer_path, max_comparison_count=1 if literals else 0)
        elif not literals and (comparison := _SHELL_COMPARISON.search(script)):
            code = comparison[0]
        else:
            code = _find_disallowed_shell(script, allowed_paths)
        if code:
            return name, code
    return None


def _find_disallowed_shell(script: str, allowed_paths: set[str]) -> str | None:
    lexer = shlex.shlex(_PYTEST_INSTALL.sub("", script).replace("\n", "\n;"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    previous = ""
    try:
        for word in lexer:
            is_message = previous == "echo" and not re.search(r"\$\(|`|^[\d.]+$", word)
            if not (is_message or word in allowed_paths or _ALLOWED_SHELL_WORDS.fullmatch(word)):
                # A quoted command substitution, as in "$(cat /app/answer.txt)".
                substitution = re.fullmatch(r"(?:\w+=)?\$\(([^$]*)\)", word)
                if not substitution or _find_disallowed_shell(substitution[1], allowed_paths):
                    return word
            previous = word
    except ValueError:
        return lexer.token or '"'
    return None


def _find_disallowed_python(script: str, answer_path: str, max_comparison_count: int) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(script)))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return (getattr(error, "text", None) or script).strip()
    comparison_count = 0
    known_calls = _ALLOWED_PYTHON_CALLS | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        is_allowed = isinstance(node, _ALLOWED_PYTHON_NODES)
        if isinstance(node, ast.Compare) and getattr(node.left, "id", "") != "__name__":
            comparison_count += 1
            is_allowed = comparison_count <= max_comparison_count and all(
                isinstance(operator, ast.Eq | ast.NotEq) for operator in node.ops
            )
        elif isinstance(node, ast.Call):
            function_name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
            is_allowed = function_name in known_calls and not (function_name == "strip" and node.args)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            is_path = re.fullmatch(r"/[\w./-]+|[\w-]+\.[a-z]{2,5}", node.value)
            is_allowed = not is_path or node.value in (answer_path, answer_path.removeprefix("/app/"))
        elif isinstance(node, ast.BoolOp | ast.UnaryOp):
            is_allowed = isinstance(node.op, ast.And | ast.Not)
        if not is_allowed:
            return (ast.get_source_segment(script, node) or type(node).__name__).partition("\n")[0]
    return None
