import json

import pytest

from annotator.importing.readers import ReadContext
from mathvet.errors import UserError

ONE, TWO = {"question": "One?"}, {"question": "Two?"}


@pytest.mark.parametrize(
    ("names", "build_split"),
    [
        (("train", "valid"), lambda row: [row]),
        (("algebra", "几何"), lambda row: [row]),
        (("algebra", "几何"), lambda row: {"data": [row]}),
        (("test", "test_hard"), lambda row: {"question": [row["question"]]}),
    ],
)
def test_every_split_is_read_with_its_name(read_content, names, build_split):
    read_context = ReadContext()
    document = {"version": 1, names[0]: build_split(ONE), names[1]: build_split(TWO)}
    rows = read_content(json.dumps(document), reading=read_context)
    assert [row.values for row in rows] == [ONE | {"split": names[0]}, TWO | {"split": names[1]}]
    assert f"{names[0]} (1), {names[1]} (1)" in read_context.notes[0]


def test_omitted_list_is_reported(read_content):
    read_context = ReadContext()
    rows = read_content(json.dumps({"authors": [{"name": "Ann"}], "data": [ONE]}), reading=read_context)
    assert [row.values for row in rows] == [ONE]
    assert "authors" in read_context.notes[0]


@pytest.mark.parametrize(
    "row",
    [
        {"attempts": [{"answer": "1"}, {"answer": "2"}], "question": "One?"},
        {"question": "One?", "steps": ["a", "b"]},
        {"messages": [{"role": "user", "content": "One?"}, {"role": "assistant", "content": "1"}], "tags": ["a", "b"]},
        {"question": {"text": "One?"}, "answer": {"text": "1"}},
    ],
)
def test_single_row_with_lists_is_not_a_table(read_content, row):
    assert [read_row.values for read_row in read_content(json.dumps(row, indent=1))] == [row]


def test_rows_keyed_by_id_keep_it(read_content):
    rows = read_content(json.dumps({"q1": ONE, "q2": TWO}))
    assert [row.values for row in rows] == [{"id": "q1"} | ONE, {"id": "q2"} | TWO]


def test_table_by_columns_may_exceed_row_limit(read_content):
    assert len(read_content(json.dumps({"question": ["x" * 100_000] * 100, "answer": ["1"] * 100}))) == 100


def test_columns_of_different_lengths_are_refused(read_content):
    with pytest.raises(UserError, match=r"question \(2\), answer \(1\)"):
        read_content(json.dumps({"question": ["One?", "Two?"], "answer": ["1"]}))


@pytest.mark.parametrize("template", ["{0}\n{0}\n", "[{0}]"])
def test_repeated_member_is_kept(read_content, template):
    row = read_content(template.format('{"question": "Q", "answer": "1 + 1", "answer": 2}'))[0]
    assert row.values == {"question": "Q", "answer": "1 + 1", "answer 3": 2}
