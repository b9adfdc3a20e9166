"""Test the cells of workbooks and parquet files, and the limits on files that unpack to far more than their size."""

import gzip
import io

import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter

from annotator.importing.readers import Rejection, Row, to_text
from annotator.importing.readers.limits import MAX_BLANK_LINES
from annotator.importing.readers.rows import MAX_ROW_SIZE
from annotator.importing.reports import MAX_REJECTED_TEXT_LENGTH
from annotator.models import RejectedRow
from mathvet.errors import TooLargeError, UserError


def build_workbook(write_cells, **options):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["question", "answer"])
        sheet.write(1, 0, "How much?")
        write_cells(workbook, sheet)
    return file.getvalue()


def build_parquet(table, **options):
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file, compression="zstd", **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("number", "number_format", "expected"),
    [
        (0.25, 9, "25%"),
        (1 / 3, 12, "1/3"),
        (4 / 3, "# ??/??", "1 1/3"),
        (1.5, "0.00", "1.50"),
        (7, "000", "007"),
        (12.5 / 24, "h:mm", "12:30"),
        (45000, 14, "2023-03-15"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (0.125, "0.0%", "12.5%"),
        (2.675, "0.00", "2.68"),
        (0.5, "#.##", ".5"),
        (1234567, '#,##0.0,," M"', "1.2 M"),
        (12.5, '0.0" cm"', "12.5 cm"),
        (12.5, 'General" kg"', "12.5 kg"),
        (12.5, "#,##0.00\\ [$€-407]", "12.50 €"),
        (5551234, "000\\-0000", "555-1234"),
        (0.00012, 11, "1.20E-04"),
        (99999, "0.0E+00", "1.0E+05"),
        (12345, 48, "12.3E+3"),
        (-2.5, "# ?/?", "-2 1/2"),
        (2.5, "?/?", "5/2"),
        (0.5, "#\\ ?/8", "4/8"),
        (3, 12, "3"),
        (-5, "0.00;[Red]0.00", "-5.00"),
        (-5, "0.00_);(0.00)", "(5.00)"),
        (0, '_(* #,##0_);_(* (#,##0);_(* "-"_);_(@_)', "0"),
        (0.75, 18, "6:00 PM"),
        (1.5, 46, "36:00:00"),
        (62.5 / 86400, 47, "01:02.5"),
        (45000.5, "m/d/yy hh:mm", "3/15/23 12:00"),
        (45000, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "Wednesday, March 15, 2023"),
        (45000, 'yyyy"年"m"月"d"日";@', "2023年3月15日"),
        (1500, '[>999]0,"k";0', "1500"),
        (12, "[DBNum1]0", "12"),
        (5, ";;;", "5"),
        (1e300, "yyyy", "1e+300"),
    ],
)
def test_number_is_read_as_displayed(read_content, number, number_format, expected):
    content = build_workbook(
        lambda book, sheet: sheet.write(1, 1, number, book.add_format({"num_format": number_format}))
    )
    assert to_text(read_content(content)[0].values["answer"]) == expected


@pytest.mark.parametrize("result", ["#NAME?", "#DIV/0!", "text", 3, True])
def test_formula_is_read_as_its_result(read_content, result):
    content = build_workbook(lambda _book, sheet: sheet.write_formula(1, 1, "=x+2", None, result))
    assert read_content(content)[0].values["answer"] == result


@pytest.mark.parametrize("constant_memory", [False, True], ids=["shared strings", "inline strings"])
def test_formatted_and_escaped_text_is_preserved(read_content, constant_memory):
    def write_cells(workbook, sheet):
        sheet.write_rich_string(1, 1, " a ", workbook.add_format({"bold": True}), "b")
        sheet.write_row(2, 0, ["_x0041_ \x01\r\n😀", "007"])

    rows = read_content(build_workbook(write_cells, constant_memory=constant_memory))
    assert [list(row.values.values()) for row in rows] == [["How much?", " a b"], ["_x0041_ \x01\r\n😀", "007"]]


def test_cell_far_from_the_table_is_one_row(read_content):
    rows = read_content(build_workbook(lambda _book, sheet: sheet.write("AZ1048576", "x")))
    assert [(row.line, row.values) for row in rows] == [
        (2, {"question": "How much?", "answer": ""}),
        (1048576, {"question": "", "answer": "", "column 52": "x"}),
    ]


def test_xls_is_refused_with_the_remedy(read_content):
    with pytest.raises(UserError, match="as plain xlsx"):
        read_content(b"\xd0\xcf\x11\xe0" + bytes(600))


def test_parquet_values_are_read_as_written(read_content):
    table = pyarrow.table(
        {
            "question": ["3 × 4".encode(), b"caf\xe9"],
            "steps": [[b"One"], []],
            "image": [b"\x89PNG", None],
            "answer": pyarrow.array([0.1, None], pyarrow.float32()),
        }
    )
    row, rejection = read_content(build_parquet(table))
    assert row.source.decode() == '{"question":"3 × 4","steps":["One"],"image":"iVBORw==","answer":0.1}'
    assert "encoding" in rejection.reason


@pytest.mark.parametrize(("length", "row_count"), [(5_000_000, 1000), (50_000, 100_000), (500, 10_000_000)])
@pytest.mark.parametrize("store_schema", [False, True])
def test_parquet_of_one_repeated_value_is_refused(read_content, length, row_count, store_schema):
    column = pyarrow.DictionaryArray.from_arrays(pyarrow.repeat(pyarrow.scalar(0, "int8"), row_count), ["x" * length])
    with pytest.raises(TooLargeError, match="500 times"):
        read_content(build_parquet(pyarrow.table({"question": column}), store_schema=store_schema))


def test_workbook_of_one_repeated_string_is_refused(read_content):
    with pytest.raises(TooLargeError, match="500 times"):
        read_content(build_workbook(lambda _book, sheet: sheet.write_column(2, 0, ["x" * 32_000] * 12_000)))


def test_gzip_of_newlines_is_refused(read_content):
    with pytest.raises(TooLargeError, match="500 times"):
        read_content(gzip.compress(b"\n" * 2**24) * 256)


def test_excessive_blank_lines_are_refused(read_content):
    with pytest.raises(TooLargeError, match="blank"):
        read_content('{"a": 1}\n' * 2 + "\n" * (MAX_BLANK_LINES + 1))


def test_oversized_quoted_cell_yields_no_fragments(read_content):
    with pytest.raises(TooLargeError, match="line 2 is not closed"):
        read_content('question,answer\nQ,"' + ("x" * 1000 + ",y\n") * 9000 + '"\n')


def test_oversized_line_is_rejected_with_an_excerpt(read_content):
    rows = read_content("question,answer\nQ," + "x" * MAX_ROW_SIZE + "\nR,1\n")
    assert [type(row) for row in rows] == [Rejection, Row]
    assert len(rows[0].text) < 2000


def test_stored_text_of_rejected_row_is_truncated(run_command, write_jsonl):
    run_command("import", write_jsonl({"question": "Q"}, {"note": "x" * 1_000_000}), "--batch", "sums")
    assert len(RejectedRow.objects.get().text) == MAX_REJECTED_TEXT_LENGTH + 1
