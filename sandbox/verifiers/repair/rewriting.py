"""Builds sound verifiers. The answer is stored in data files, so quoting cannot change it, and is never printed."""

import enum
from itertools import product

from mathvet.errors import UserError
from mathvet.translation import gettext as _
from sandbox.bundles import Files
from sandbox.verifiers.repair import parsing, wrapping
from sandbox.verifiers.repair.eligibility import RepairError, check_verifier_replaceable
from sandbox.verifiers.repair.parsing import (
    EXPECTED_DATA_PATH,
    SOLUTION_DATA_PATH,
    SOLUTION_SCRIPT_PATH,
    TEST_PY_PATH,
    TEST_SH_PATH,
)
from sandbox.verifiers.repair.scripts import (
    APT_INSTALL,
    DOCKERFILE_PATH,
    read_template,
    set_answer_filename,
    split_header_comments,
    write_scripts,
    write_solution,
)

EQUIVALENCE_PATH, FINAL_VALUE_PATH = "tests/equivalence.py", "tests/final_value.py"


class RepairMethod(enum.StrEnum):
    """The values are stored: never rename or reuse one."""

    REPLACED = "replaced"
    KEY_FROM_SOLUTION = "key_from_solution"
    WRAPPED = "wrapped"


def build_sound_task(instruction: str, answer: str, *, equivalent: bool = False) -> Files:
    """Return the files of a new task. `instruction` is used unchanged, and should ask for the answer in answer.txt."""
    files = {
        "task.toml": b'version = "1.0"\n\n[agent]\ntimeout_sec = 900.0\n\n[verifier]\ntimeout_sec = 60.0\n',
        "instruction.md": instruction.encode(),
        DOCKERFILE_PATH: f"FROM ubuntu:24.04\nWORKDIR /app\n{APT_INSTALL}".encode(),
    }
    return _replace_verifier(files, answer, equivalent, final_value=False)


def repair_task(files: Files, equivalent: bool = False) -> Files:
    """Return `files` with a sound verifier and solution, or with a wrapper around a verifier that has its own rules."""
    if parsing.is_wrapped(files) and not equivalent:
        return files
    is_standard = _has_standard_verifier(files)
    if not is_standard:
        try:
            check_verifier_replaceable(files)
        except RepairError:
            # A wrapper keeps the verifier's matching rules, so it cannot accept equivalent math.
            if equivalent or not wrapping.is_wrappable(files):
                raise
            return wrapping.wrap_verifier(files)
    final_value = _needs_final_value(files)
    if final_value and not is_standard:
        answer = parsing.parse_solution_value(files)
        if answer is None:
            raise RepairError(_("The verifier has no expected answer, and the solution ends in no definite value."))
    else:
        answer = parsing.parse_expected_answer(files)
    if answer is None:
        raise RepairError(_("The solution and the verifier do not agree on one expected answer."))
    if not answer.strip():
        raise RepairError(_("The expected answer is blank."))
    return _replace_verifier(files, answer, equivalent, final_value)


def get_repair_method(base_files: Files, repaired_files: Files) -> RepairMethod:
    if parsing.is_wrapped(repaired_files):
        return RepairMethod.WRAPPED
    is_key_new = parsing.uses_final_value(repaired_files) and not parsing.uses_final_value(base_files)
    return RepairMethod.KEY_FROM_SOLUTION if is_key_new else RepairMethod.REPLACED


def replace_expected_answer(files: Files, answer: str) -> Files:
    """Set `answer` in both the solution and the verifier. Scripts with an inline answer are replaced by sound ones."""
    if not answer.strip():
        raise UserError(_("The expected answer is blank."))
    if parsing.uses_data_file(files) and f"/{SOLUTION_DATA_PATH}" in parsing.read_script(files, SOLUTION_SCRIPT_PATH):
        return files | dict.fromkeys((SOLUTION_DATA_PATH, EXPECTED_DATA_PATH), f"{answer}\n".encode())
    if not _has_standard_verifier(files):
        check_verifier_replaceable(files)
    equivalent = EQUIVALENCE_PATH in files and parsing.uses_data_file(files)
    return _replace_verifier(files, answer, equivalent, _needs_final_value(files))


def _needs_final_value(files: Files) -> bool:
    """A verifier with no expected answer accepted worked solutions, so its replacement must accept the right ones."""
    if parsing.uses_data_file(files):
        return parsing.uses_final_value(files)
    return not parsing.parse_verifier_literals(files)


def _replace_verifier(files: Files, answer: str, equivalent: bool, final_value: bool) -> Files:
    if not answer.strip():
        raise UserError(_("The expected answer is blank."))
    updated_files = write_scripts(files, _build_scripts(equivalent, final_value))
    updated_files[EXPECTED_DATA_PATH] = f"{answer}\n".encode()
    if not (final_value and parsing.parse_solution_value(files) == answer):
        updated_files = write_solution(updated_files, answer)
    for name in parsing.list_verifier_scripts(files):
        if name not in (TEST_SH_PATH, TEST_PY_PATH):
            header_comments = split_header_comments(updated_files.pop(name))[0]
            updated_files[TEST_PY_PATH] = header_comments + updated_files[TEST_PY_PATH]
    if final_value:
        updated_files[FINAL_VALUE_PATH] = read_template("final_value.py")
    if equivalent:
        updated_files[EQUIVALENCE_PATH] = read_template("equivalence.py")
    elif parsing.uses_data_file(files):
        updated_files.pop(EQUIVALENCE_PATH, None)
    return updated_files


def _build_scripts(equivalent: bool, final_value: bool) -> Files:
    imports, given, expected = "", "read(ANSWER)", "read(EXPECTED)"
    if equivalent:
        imports += "from equivalence import same_math\n"
    if final_value:
        imports += "from final_value import extract_final_value\n"
        given, expected = f"extract_final_value({given})", f"extract_final_value({expected})"
    comparison = f"same_math({expected}, {given})" if equivalent else f"{given} == {expected}"
    tests = read_template("test_state.py.txt").replace(b"read(ANSWER) == read(EXPECTED)", comparison.encode())
    if imports:
        tests = tests.replace(b"import Path\n", f"import Path\n\n{imports}".encode())
    return {TEST_SH_PATH: read_template("test.sh.txt"), TEST_PY_PATH: tests}


def _has_standard_verifier(files: Files) -> bool:
    scripts = {name: split_header_comments(files.get(name, b""))[1] for name in (TEST_SH_PATH, TEST_PY_PATH)}
    return EXPECTED_DATA_PATH in files and any(
        scripts == set_answer_filename(_build_scripts(*options), parsing.get_answer_filename(files))
        for options in product((False, True), repeat=2)
    )
