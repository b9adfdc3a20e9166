import bz2
import csv
import gzip
import io
import json
import lzma
from compression import zstd

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotator.importing.readers import ReadContext, Rejection, Row, json_documents, to_text
from annotator.importing.readers.rows import MAX_ROW_SIZE
from mathvet.errors import UserError

ROWS = [
    {"question": 'Half of 3, as a "decimal"; to two places?', "answer": "1.50"},
    {"question": "The agent’s number\nin three digits?", "answer": "007"},
    {"question": "Write NA", "answer": "NA"},
    {"question": "A large number", "answer": "12345678901234567890"},
]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
INDENTED_JSON = json.dumps(ROWS, indent=2, ensure_ascii=False)


def build_csv(rows=ROWS, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([rows[0], *([row[name] for name in rows[0]] for row in rows)])
    return text.getvalue()


def build_workbook(**sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(file)
    return file.getvalue()


def build_parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    return file.getvalue()


def build_arrow_bytes(rows, create_writer):
    file, table = io.BytesIO(), pyarrow.Table.from_pylist(rows)
    with create_writer(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def summarize_rows(rows):
    return [(row.line, row.values.get("a") if isinstance(row, Row) else "rejected") for row in rows]


SHEET_ROWS = [["question", "answer"], *(list(row.values()) for row in ROWS)]
CONTENT_BY_FORMAT = {
    "lines": JSON_LINES,
    "lines with blanks and a BOM": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "lines ending in CR": JSON_LINES.replace("\n", "\r"),
    "lines joined by cat": JSON_LINES.replace("}\n", "}", 1),
    "lines with commas": JSON_LINES.replace("}\n", "},\n"),
    "lines in UTF-16": JSON_LINES.encode("utf-16"),
    "list": json.dumps(ROWS),
    "indented list": INDENTED_JSON,
    "list of lines": "[\n" + JSON_LINES.replace("}\n", "},\n") + "]",
    "objects in a row": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "wrapper": json.dumps({"version": {"major": 1}, "data": ROWS, "n": 4}, indent=1),
    "pandas columns": json.dumps({name: dict(enumerate(row[name] for row in ROWS)) for name in ROWS[0]}),
    "lists by column": json.dumps({name: [row[name] for row in ROWS] for name in ROWS[0]}, indent=1),
    "pandas split": json.dumps({"columns": list(ROWS[0]), "index": [0, 1, 2, 3], "data": SHEET_ROWS[1:]}),
    "nested wrapper": json.dumps({"results": {"data": ROWS}}),
    "wrapper with a row on each line": '{"data": [' + JSON_LINES.strip().replace("}\n", "},\n") + "]}",
    "csv": build_csv(),
    "csv in a Markdown fence": f"```csv\n{build_csv()}```\n",
    "semicolons": build_csv(separator=";"),
    "tabs": build_csv(separator="\t"),
    "sep line": "sep=^\r\n" + build_csv(separator="^"),
    "csv with a BOM": build_csv().encode("utf-8-sig"),
    "Excel's Unicode text": build_csv(separator="\t").encode("utf-16"),
    "title and empty rows": "Week 3, cleaned\r\nBy,team\r\n\r\n" + build_csv() + ",\r\n\r\n",
    "xlsx": build_workbook(notes=[["Read me first"]], rows=[["Week 3"], [], *SHEET_ROWS]),
    "parquet": build_parquet(ROWS),
    "binary parquet": build_parquet([{name: text.encode() for name, text in row.items()} for row in ROWS]),
    "Arrow stream": build_arrow_bytes(ROWS, pyarrow.ipc.new_stream),
    "Arrow file": build_arrow_bytes(ROWS, pyarrow.ipc.new_file),
}


@pytest.mark.parametrize(
    "compress",
    [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress],
    ids=["plain", "gz", "bz2", "xz", "zst"],
)
@pytest.mark.parametrize("file_format", CONTENT_BY_FORMAT)
def test_every_file_format_yields_same_rows(read_content, file_format, compress):
    content = CONTENT_BY_FORMAT[file_format]
    rows = read_content(compress(content.encode() if isinstance(content, str) else content))
    assert [row.values for row in rows] == ROWS
    assert [json.loads(row.source) for row in rows] == ROWS


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16-le"])
def test_chinese_encodings_are_detected(read_content, encoding):
    rows = [{"question": "小明有五个苹果，吃了两个，还剩几个？", "answer": "还剩三个苹果。"}]
    assert [row.values for row in read_content(build_csv(rows).encode(encoding))] == rows


def test_utf_8_is_detected_after_long_ascii_prefix(read_content):
    assert (
        read_content("question,answer\n" + "What is the sum?,It is two.\n" * 12_000 + "3 × 4,12\n")[-1].values[
            "question"
        ]
        == "3 × 4"
    )


@pytest.mark.parametrize("content", [b"%PDF-1.4\n", b"\x89PNG\r\n\x1a\n\0\0\0"])
def test_binary_file_is_rejected(read_content, content):
    with pytest.raises(UserError, match="not text"):
        read_content(content)


def test_explicit_encoding_is_used(read_content):
    rows = [{"question": "Πόσο;", "answer": "δύο"}]
    assert read_content(build_csv(rows).encode("cp1253"), reading=ReadContext(encoding="cp1253"))[0].values == rows[0]


@pytest.mark.parametrize("template", ["{}\n{}\n", "[{}, {}]"])
@pytest.mark.parametrize("number", ["1.50", "1e3", "-0.0", "12345678901234567890123", "9" * 5000])
def test_json_number_literal_is_preserved(read_content, template, number):
    row = read_content(template.format(*[f'{{"a": {number}}}'] * 2))[0]
    assert to_text(row.values["a"]) == number
    assert row.source == f'{{"a":{number}}}'.encode()


def test_pandas_nan_is_null(read_content):
    assert [row.source for row in read_content('{"a": NaN}\n{"a": Infinity}\n')] == [b'{"a":null}', b'{"a":"Infinity"}']


def test_workbook_numbers_match_displayed_values(read_content):
    rows = read_content(build_workbook(one=[[], [None, "question", "answer"], [None, 7, 0.1 + 0.2]]))
    assert [(row.line, row.source) for row in rows] == [(3, b'{"question":7,"answer":0.3}')]


@pytest.mark.parametrize(
    "invalid_row",
    ['{"a": "cut', '{"a": "x" y"}', '{"a": "\\ud800"}', '{"a": \\x}', "17", '{"a": ' + "[" * 70 + "]" * 70 + "}"],
)
@pytest.mark.parametrize(
    ("prefix", "separator", "suffix"), [("", "\n", ""), ("[\n  ", ",\n  ", "\n]")], ids=["lines", "list"]
)
def test_invalid_row_is_rejected_individually_with_line_number(read_content, invalid_row, prefix, separator, suffix):
    rows = read_content(prefix + separator.join(['{"a": 1}', invalid_row, '{"a": 3}']) + suffix)
    first_line = 1 + prefix.count("\n")
    assert summarize_rows(rows) == [(first_line, 1), (first_line + 1, "rejected"), (first_line + 2, 3)]
    assert invalid_row in rows[1].text


def test_invalid_row_in_single_line_array_is_rejected_individually(read_content):
    assert summarize_rows(read_content('[{"a": 1}, {"a": oops}, {"a": 3}]')) == [(1, 1), (1, "rejected"), (1, 3)]


def test_invalid_first_line_does_not_reject_other_rows(read_content):
    assert summarize_rows(read_content('Loading…\n{"a": 2}\n', "rows.json")) == [(1, "rejected"), (2, 2)]


@pytest.mark.parametrize("content", ['[{"a": 1},\n', '[{"a": 1},\n{"a": "cu'])
def test_truncated_array_is_reported(read_content, content):
    assert summarize_rows(read_content(content)) == [(1, 1), (2, "rejected")]


def test_rows_spanning_block_boundary_are_parsed(read_content, monkeypatch):
    monkeypatch.setattr(json_documents, "BLOCK_SIZE", 97)
    rows = [{"a": "é\\" * length, "b": [True, None]} for length in (*range(60), 9000)]
    assert [row.values for row in read_content(json.dumps(rows, indent=1))] == rows


def test_undecodable_bytes_reject_only_their_row(read_content):
    rows = read_content(b'{"a": 1}\n{"a": "\xff"}\n{"a": 3}\n', reading=ReadContext(encoding="utf-8"))
    assert summarize_rows(rows) == [(1, 1), (2, "rejected"), (3, 3)]


@pytest.mark.parametrize(
    "template", ['{"a": 1}\n{"a": "X"}\n{"a": 1}\n', '[\n{"a": 1},\n{"a": "X"},\n{"a": 1}]', "a,b\n1,1\nX,1\n1,1\n"]
)
def test_oversized_row_is_rejected(read_content, template):
    rows = read_content(template.replace("X", "x" * (MAX_ROW_SIZE + 3_000_000)))
    assert [type(row) for row in rows] == [Row, Rejection, Row]
    assert "8 MiB" in rows[1].reason


def test_unclosed_quote_does_not_consume_following_rows(read_content):
    rows = read_content('a,b\n1,x\n"2,x\n3,x\n4,"two\nlines"\n5,x,extra\na,b\n6,\n')
    assert summarize_rows(rows) == [
        (2, "1"),
        (3, "rejected"),
        (4, "3"),
        (5, "4"),
        (7, "rejected"),
        (8, "rejected"),
        (9, "6"),
    ]


def test_unquoted_tsv_keeps_its_quotes(read_content):
    assert read_content('question\tanswer\n"Six" is what?\t6\n')[0].values == {
        "question": '"Six" is what?',
        "answer": "6",
    }


def test_spaces_after_separators_are_dropped_only_if_the_header_has_them(read_content):
    assert read_content('question, answer\nSum?, "1, 2"\n')[0].values == {"question": "Sum?", "answer": "1, 2"}
    assert read_content("question,answer\nSum?, 3\n")[0].values["answer"] == " 3"


def test_unnamed_and_duplicate_columns_are_kept(read_content):
    assert read_content(",question,question\n0,one,two\n")[0].values == {
        "column 1": "0",
        "question": "one",
        "question 3": "two",
    }


@pytest.mark.parametrize(
    "content", [b"PAR1 and no more", b"PK\x03\x04 and no more", gzip.compress(JSON_LINES.encode())[:-9]]
)
def test_corrupt_file_is_rejected(read_content, content):
    with pytest.raises(UserError):
        read_content(content)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.fixed_dictionaries({"question": st.text(min_size=1).map("Q{}".format), "answer": st.text()}), min_size=1
    )
)
def test_arbitrary_text_round_trips(read_content, rows):
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    for content in (lines, json.dumps(rows, ensure_ascii=False), build_csv(rows), build_parquet(rows)):
        # Pass the encoding explicitly: a short file of mostly control characters is detected as binary.
        assert [row.values for row in read_content(content, reading=ReadContext(encoding="utf-8"))] == rows


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*'{}[]",:\n\r\\ 1#', '"a"', '"data"', '{"a":1}', "\t"]), max_size=25))
def test_malformed_input_does_not_crash_or_hang_reader(read_content, tokens):
    for name in ("rows.json", "rows.csv"):
        assert len(read_content("".join(tokens), name)) <= len(tokens)
