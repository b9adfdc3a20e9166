import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sandbox.verifiers.repair import build_sound_task, get_answer_filename, parse_expected_answer, repair_task
from tests.sandbox.task_factories import make_v1_task, make_v2_task, make_v3_task

EDGE_CASE_ANSWERS = [
    "3, 5, 7",
    r"\frac{2}{3}",
    r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}",
    r"\$18.90",
    "$5",
    "`id` $(id)",
    "5' 11\"",
    'a" > answer.txt\necho "b',
    "one\ntwo",
    "ends in \\",
    "-n",
    "三十七°",
    'x"\nexpected="y',
]


@pytest.mark.parametrize("make_files", [make_v1_task, make_v2_task, make_v3_task])
@pytest.mark.parametrize("answer", EDGE_CASE_ANSWERS)
def test_answer_is_extracted_verbatim_before_and_after_repair(make_files, answer):
    assert parse_expected_answer(make_files(answer)) == answer
    assert parse_expected_answer(repair_task(make_files(answer))) == answer


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(st.sampled_from("\"'\\\n\r$`#= \x00") | st.characters(codec="utf-8"), min_size=1).filter(str.strip))
@example("\ufffd")
def test_arbitrary_answer_round_trips_in_every_task_format(answer):
    for files in (make_v1_task(answer), make_v2_task(answer), make_v3_task(answer), build_sound_task("Q", answer)):
        assert parse_expected_answer(files) == answer


def test_conflicting_answer_copies_return_none():
    assert parse_expected_answer(make_v2_task("42") | {"solution/solve.sh": b'echo "41" > answer.txt\n'}) is None
    assert (
        parse_expected_answer(make_v1_task("42") | {"tests/test_state.py": make_v1_task("41")["tests/test_state.py"]})
        is None
    )


@pytest.mark.parametrize("make_files", [make_v1_task, make_v2_task, make_v3_task])
def test_a_task_without_a_solution_is_read_from_its_verifier(make_files):
    files = make_files(r"\frac{1}{2}")
    del files["solution/solve.sh"]
    assert parse_expected_answer(files) == r"\frac{1}{2}"


def test_expression_is_not_parsed_as_answer():
    files = make_v2_task('a" + "b')
    del files["solution/solve.sh"]
    assert parse_expected_answer(files) is None


def test_escaped_tex_is_unescaped():
    assert parse_expected_answer(make_v2_task(r"\\frac{1}{2}")) == r"\frac{1}{2}"


def test_invalid_utf8_returns_none():
    assert parse_expected_answer({name: data.replace(b"42", b"4\xff") for name, data in make_v2_task().items()}) is None


@pytest.mark.parametrize(
    "script", ["printf '%s\\n' '$5' > /app/answer.txt", "set -e\n\ncat > answer.txt <<'EOF'\n$5\nEOF\n"]
)
def test_printf_and_heredoc_solutions_are_parsed(script):
    assert parse_expected_answer(repair_task(make_v3_task("$5") | {"solution/solve.sh": script.encode()})) == "$5"


def test_the_answer_file_may_have_another_name():
    files = {name: data.replace(b"answer.txt", b"result.txt") for name, data in make_v2_task().items()}
    assert get_answer_filename(files) == get_answer_filename(repair_task(files)) == "result.txt"
