import json

import pytest

from annotator.importing.readers import ReadContext, Rejection
from annotator.importing.tables import TableReader
from annotator.taxonomy import Labels
from mathvet.errors import UserError


@pytest.fixture
def parse_items(tmp_path):
    def write_and_parse(*rows, label_use="", **mapping):
        (tmp_path / "rows").write_text("".join(json.dumps(row) + "\n" for row in rows))
        table = TableReader(tmp_path / "rows", mapping, ReadContext(), label_use=label_use)
        table.validate_columns()
        return list(table.iter_items())

    return write_and_parse


def get_fields(item):
    return item.question, item.answer, item.reference_answer


def build_messages(*turns, role="role", content="content"):
    return [{role: speaker, content: text} for speaker, text in turns]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"question": "Q", "answer": "2+2\n#### 4"}, ("Q", "2+2\n#### 4", "4")),
        ({"question": "Q", "answer": "#### Step 1\nAdd."}, ("Q", "#### Step 1\nAdd.", None)),
        ({"problem": "Q", "solution": "A", "answer": 7}, ("Q", "A", "7")),
        ({" QUESTION": "Q", "Answer": "A", "Reference Answer": "007"}, ("Q", "A", "007")),
        ({"question": "Q", "answer": "A", "reference_answer": None, "output": "log"}, ("Q", "A", None)),
        ({"question": "Q", "answer": 0, "steps": 3}, ("Q", "0", None)),
        ({"instruction": "Solve.", "input": "Q", "output": "A"}, ("Solve.\n\nQ", "A", None)),
        ({"instruction": "Q", "input": "", "output": None}, ("Q", None, None)),
        ({"output": "Q", "type": "correct"}, ("Q", None, None)),
        (
            {"messages": build_messages(("system", "S"), ("user", "Q"), ("assistant", " A"), ("user", "?"))},
            ("Q", " A", None),
        ),
        ({"messages": json.dumps(build_messages(("user", "Q"), ("assistant", "A")))}, ("Q", "A", None)),
        ({"messages": build_messages(("user", [{"type": "text", "text": "Q"}]))}, ("Q", None, None)),
        (
            {"conversations": build_messages(("human", "Q"), ("gpt", "A"), role="from", content="value")},
            ("Q", "A", None),
        ),
        ({"prompt": build_messages(("user", "Q")), "completion": build_messages(("assistant", "A"))}, ("Q", "A", None)),
        ({"prompt": build_messages(("user", "Q")), "reward_model": {"ground_truth": ["5"]}}, ("Q", None, "5")),
        ({"题目": "Q", "解析": "A", "答案": "5"}, ("Q", "A", "5")),
        ({"original_text": "Q", "equation": "x=3+4", "ans": "7"}, ("Q", "x=3+4", "7")),
        ({"question": "Q", "response": None, "solution": "A"}, ("Q", "A", None)),
        ({"question": "Q", "response": " ", "solution": [], "output": "A", "answer": "5"}, ("Q", "A", "5")),
        ({"question": None, "problem": "Q", "solution": "A"}, ("Q", "A", None)),
        ({"question": "Q", "ground_truth": "", "final_answer": 0}, ("Q", None, "0")),
        ({"question": "Q", "ground_truth": None, "gold": False}, ("Q", None, None)),
        ({"question": "Q", "solution": None, "answer": "5"}, ("Q", None, "5")),
        ({"question": "Q", "solution": None, "answer": "2+3\n#### 5"}, ("Q", "2+3\n#### 5", "5")),
    ],
)
def test_known_schemas_need_no_mapping(parse_items, row, expected):
    [item] = parse_items(row)
    assert get_fields(item) == expected
    assert json.loads(item.source) == row


def test_each_row_takes_its_answer_from_the_column_that_it_fills(parse_items):
    rows = [{"question": "Q", "response": "A", "solution": None}, {"question": "Q", "response": None, "solution": "B"}]
    assert [item.answer for item in parse_items(*rows, *rows)] == ["A", "B", "A", "B"]
    assert [item.answer for item in parse_items(*rows, answer="response")] == ["A", None]


def test_repeated_column_must_be_mapped_where_its_values_differ(tmp_path):
    (tmp_path / "rows.csv").write_text("question,answer,answer\nQ,1 + 1 = 2,2\nR,3,3\n")
    rejection, item = TableReader(tmp_path / "rows.csv", {}, ReadContext()).iter_items()
    assert "answer is repeated" in rejection.reason
    assert item.answer == "3"
    table = TableReader(tmp_path / "rows.csv", {"answer": "answer", "reference_answer": "answer 3"}, ReadContext())
    assert get_fields(next(table.iter_items())) == ("Q", "1 + 1 = 2", "2")


def test_step_list_is_preserved(parse_items):
    [item] = parse_items({"problem": "Q", "steps": ["One.\n\nStill one.", "Two."]})
    assert item.steps == ["One.\n\nStill one.", "Two."]
    assert item.answer == "One.\n\nStill one.\n\nTwo."


def test_mapping_supports_nested_and_omitted_fields(parse_items):
    row = {"Task": {"Text": "Q"}, "tries": [{"text": "A"}, {"text": "B\n#### 1"}], "key": 5}
    [item] = parse_items(row, question="task.text", answer="tries.1.text", reference_answer="", id="key")
    assert (*get_fields(item), item.id) == ("Q", "B\n#### 1", None, "5")


def test_ambiguous_mapping_error_lists_columns_and_option(parse_items):
    with pytest.raises(UserError, match=r"n, the text\. .* --map 'question=the text'"):
        parse_items({"n": 1, "the text": "What is the sum of two and two?"})
    with pytest.raises(UserError, match=r"no column called nope\. Its columns are: question"):
        parse_items({"question": "Q"}, answer="nope")


def test_late_rows_with_different_schema_keep_their_fields(parse_items):
    later_rows = [{"question": "Q", "answer": "A"}, {"problem": "P", "solution": "S", "answer": "1"}, {"note": "x"}]
    *_, with_answer, other_names, rejection = parse_items(*[{"question": "Q"}] * 250, *later_rows)
    assert (get_fields(with_answer), get_fields(other_names)) == (("Q", "A", None), ("P", "S", "1"))
    assert rejection == Rejection(253, "The row has no question in question.", '{"note":"x"}')


def test_reference_answer_is_not_used_as_missing_answer(parse_items):
    items = parse_items({"problem": "P", "solution": "S", "answer": "1"}, {"problem": "Q", "answer": "2"})
    assert get_fields(items[1]) == ("Q", None, "2")


def test_concatenated_files_map_answer_column_per_schema(parse_items):
    items = parse_items({"question": "Q", "answer": "A\n#### 4"}, {"problem": "P", "solution": "S", "answer": "1"})
    assert [get_fields(item) for item in items] == [("Q", "A\n#### 4", "4"), ("P", "S", "1")]


@pytest.mark.parametrize(
    ("label_columns", "labels"),
    [
        ({"extent": "no error", "type": None}, Labels("correct", "correct")),
        ({"extent": "obvious error", "type": "mathematical method"}, Labels("correct", "logic_error", None, True)),
        (
            {"extent": "not obvious error", "type": "expression error"},
            Labels("correct", "expression_error", None, False),
        ),
        ({"label": "Lack of conditions"}, Labels("lack_of_conditions")),
        ({"question_label": "unrealistic", "answer_label": "correct"}, Labels("unrealistic")),
        ({"answer_label": "computing_error", "wrong_step": "2.0"}, Labels("correct", "computing_error", 2)),
        ({"question_label": None, "answer_label": ""}, None),
        ({"answer": ["a", "b"], "label": -1}, Labels("correct", "correct")),
        ({"answer": ["a", "b"], "label": 0}, Labels("correct", "wrong", 1)),
    ],
)
def test_label_columns_are_parsed(parse_items, label_columns, labels):
    assert parse_items({"question": "Q", "answer": "A", **label_columns}, label_use="final")[0].labels == labels


@pytest.mark.parametrize("label", ["Algebra", "expression_error"])
def test_unmappable_label_is_rejected_only_when_labels_are_required(parse_items, label):
    row = {"question": "Q", "answer": "A", "type": label}
    assert parse_items(row)[0].labels is None
    assert isinstance(parse_items(row, label_use="final")[0], Rejection)


REFERENCE_FIELDS = {
    "answer_types_simple.json": lambda row: (row["question"], row["answer"], None),
    "answers_simple.json": lambda row: (row["question"], row["answer"], None),
    "questions_challenging.json": lambda row: (row["output"], None, None),
    "questions_simple.json": lambda row: (row["output"], None, None),
    "chat_messages_gsm8k.jsonl": lambda row: (
        row["messages"][1]["content"],
        row["messages"][2]["content"],
        row["messages"][2]["content"].rpartition("####")[2].strip(),
    ),
    "cmath_dev.jsonl": lambda row: (row["input"], None, row["golden"]),
    "dataflow_pipeline_math.json": lambda row: (row["instruction"], row["output"], row["golden_answer"] or None),
    "gsm8k_test.jsonl": lambda row: (row["question"], row["answer"], row["answer"].rpartition("#### ")[2]),
    "math500.jsonl": lambda row: (row["problem"], row["solution"], row["answer"]),
    "mr_gsm8k.json": lambda row: (
        row["question"],
        "\n\n".join(row["model_output_steps"]),
        str(row["ground_truth_answer"]),
    ),
    "processbench_gsm8k.json": lambda row: (row["problem"], "\n\n".join(row["steps"]), None),
    "processbench_math.json": lambda row: (row["problem"], "\n\n".join(row["steps"]), None),
    "prmbench.jsonl": lambda row: (row["question"], None, None),
    "valimath.jsonl": lambda row: (row["question"], None, None),
    "verl_gsm8k.parquet": lambda row: (
        row["prompt"][0]["content"],
        row["extra_info"]["answer"],
        row["reward_model"]["ground_truth"],
    ),
}


def load_rows(path):
    if path.suffix == ".parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_table(path).to_pylist()
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file] if path.suffix == ".jsonl" else json.load(file)


def test_reference_files_yield_expected_fields_without_mapping(reference_directory):
    paths = [*reference_directory.glob("data/samples/*.*"), *reference_directory.glob("data/mathdebugger/*")]
    assert {path.name for path in paths} == set(REFERENCE_FIELDS)
    for path in paths:
        rows, items = load_rows(path), list(TableReader(path, {}, ReadContext()).iter_items())
        assert [get_fields(item) for item in items] == [REFERENCE_FIELDS[path.name](row) for row in rows], path.name
        assert [json.loads(item.source) for item in items] == rows
