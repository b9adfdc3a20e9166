"""Test the encodings, headers, quotes and line breaks of CSV and TSV files."""

import time

import pytest

from annotator.importing.readers import ReadContext, Rejection, Row
from mathvet.errors import UserError

FIRST_ROW, LAST_ROW = '"What is 1 + 1?"|"It is 2"\n', '"What is 2 + 2?"|"It is 4"\n'


def list_cells(rows):
    return [list(row.values.values()) if isinstance(row, Row) else "rejected" for row in rows]


@pytest.mark.parametrize(
    ("encoding", "question", "answer"),
    [
        ("cp949", "사과 3개와 4개를 합하면 모두 몇 개입니까?", "모두 7개입니다"),
        ("shift_jis", "りんごが3個と4個あります。全部で何個ですか。", "全部で7個です"),
        ("big5", "小明有五個蘋果，吃了兩個，還剩幾個？", "還剩三個蘋果。"),
        ("cp1252", "Léa achète 3 gâteaux à 2 € pièce. Combien dépense-t-elle ?", "Elle dépense 6 €"),
        ("cp1252", "Jürgen kauft fünf Äpfel für 3 €. Wie groß ist der Preis?", "Größe 15"),
        ("cp1252", "¿Cuántos años tiene María?", "Tendrá 12 años"),
        ("cp1252", "A café sells 3 pies for £4. What’s 3 × 4?", "12"),
        ("ascii", "~{ab~}", "x"),
    ],
)
def test_encoding_is_detected(read_content, encoding, question, answer):
    assert list_cells(read_content(f"question,answer\n{question},{answer}\n".encode(encoding))) == [[question, answer]]


@pytest.mark.parametrize(
    "question",
    [
        "A baker’s tray holds 22 rolls. How many are on 2 trays?",
        "小明有五个苹果，吃了两个，还剩几个？",
        "Сколько будет два плюс два?",
        "りんごが3個と4個あります。全部で何個ですか。",
        "사과 3개와 4개를 합하면 모두 몇 개입니까?",
        "Πόσο κάνει δύο και δύο;",
    ],
)
def test_invalid_byte_in_utf_8_never_changes_other_rows(read_content, question):
    content = ("question,answer\n" + f"{question},1\n" * 20).encode() + b"A caf\xe9 has 4 tables,16\n"
    with pytest.raises(UserError, match=r"0xE9 on line 22 .* --encoding"):
        read_content(content)
    rows = read_content(content, reading=ReadContext(encoding="utf-8"))
    assert list_cells(rows) == [[question, "1"]] * 20 + ["rejected"]


ENGLISH_TEXT = (
    "The farmer sells the remainder of the eggs at the market every day. How much does she make in one week?,1\n"
    "There are three times as many students in the other class. What is the total number of them?,2\n"
)


@pytest.mark.parametrize(
    ("first_row", "last_row", "repeat_count"),
    [
        ("Janet’s ducks".encode(), b"A caf\xe9", 30),
        (b"A caf\xe9", "Janet’s ducks".encode(), 3000),
        (b"Add them", "3×4÷2".encode("gbk"), 30),
        (b"Add them", "Сколько будет".encode("cp1251"), 30),
    ],
    ids=["invalid byte", "UTF-8 after the head", "GBK", "Cyrillic"],
)
def test_ascii_text_does_not_make_an_encoding_certain(read_content, first_row, last_row, repeat_count):
    with pytest.raises(UserError, match="--encoding"):
        read_content(b"question,answer\n%b,1\n%b%b,1\n" % (first_row, ENGLISH_TEXT.encode() * repeat_count, last_row))


@pytest.mark.parametrize("title", ["", "Week 3\n", "Questions\n\n"])
@pytest.mark.parametrize(
    "row", ["Why is 6 even?,6 = 2 * 3,reasoning", "Compute,solution,reasoning", "Give a; solution; here,x,y"]
)
def test_data_row_with_column_names_is_not_the_header(read_content, row, title):
    rows = read_content(f"{title}Task,Working,Skill\nWhat is 2 + 3?,5,adding\n{row}\nWhat is 3 * 3?,9,times\n")
    assert [list(row.values) for row in rows] == [["Task", "Working", "Skill"]] * 3


@pytest.mark.parametrize("title", ["Questions\n", "Week 3, cleaned, final\n", "0,1,2\n", "By,Ann,May\n\n"])
def test_header_is_found_below_title(read_content, title):
    [row] = read_content(f"{title}question,answer,level\nWhat is 2 + 3?,5,1\n")
    assert row.values == {"question": "What is 2 + 3?", "answer": "5", "level": "1"}


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize(
    "broken_row",
    [
        '"A 12" board is cut in 3. How long is a piece?"|"Step 1: take 12\nStep 2: divide, giving 4"\n',
        '"A 12" board?"|4\n',
        'How long?|"A 12" board\n\nis cut, giving 4\nin all"\n',
        'How long?|"It is 12"\nso, in all, 4"\n',
        '"He says "go\nhome" twice\nand stops"|2\n',
        "How long?|Step 1: take 12\nStep 2: divide\n",
        "How long?|Step 1: take 12\nStep 2: divide, giving 4\n",
        "A board is cut.\n\nHow long is it?|4 feet\n",
    ],
)
def test_broken_row_is_rejected_whole(read_content, broken_row, separator):
    rows = read_content(f"question|answer\n{FIRST_ROW}{broken_row}{LAST_ROW}".replace("|", separator))
    assert list_cells(rows) == [["What is 1 + 1?", "It is 2"], "rejected", ["What is 2 + 2?", "It is 4"]]
    assert rows[1].text.split() == broken_row.replace("|", separator).split()


def test_line_break_in_middle_column_rejects_only_its_row(read_content):
    rows = read_content("question,solution,answer\nOne?,It is 1,1\nTwo?,Take 1\nAdd 1,2\nThree?,It is 3,3\n")
    assert list_cells(rows) == [["One?", "It is 1", "1"], "rejected", ["Three?", "It is 3", "3"]]


def test_fragment_between_unquoted_rows_rejects_both(read_content):
    [rejection] = read_content("question,answer\nWhat is 1?,It is 1\nFor sure.\nWhat is 2?,It is 2\n")
    assert (rejection.line, rejection.text.count("\n")) == (2, 3)


@pytest.mark.parametrize("fragment", ["So, 2 + 2 = 4", "P = (2,3)", "Add 1,2,3"])
def test_file_with_unquoted_line_breaks_and_separators_is_refused(read_content, fragment):
    with pytest.raises(UserError, match=r"line break \(line 4\) and a separator \(line 6\)"):
        read_content(f"question,answer\nOne?,It is 1\nTwo?,Take 1\nAdd 1\nThree?,Take 3\n{fragment}\nFour?,It is 4\n")


def test_rows_may_omit_trailing_empty_cells(read_content):
    rows = read_content("id,question,answer,note\n1,One?,It is 1\n2,Two?,It is 2\n3,Three?,It is 3,hard\n")
    assert [row.values["note"] for row in rows] == ["", "", "hard"]


def test_literal_quotes_do_not_merge_tsv_rows(read_content):
    rows = read_content('question\tanswer\n"Six is what?\t6\nSeven?\t7\nA board of 12"\t12\nNine?\t9\n')
    assert list_cells(rows) == ["rejected", ["Nine?", "9"]]


@pytest.mark.parametrize("line", ['a","b\n', 'x,"a","b\n', '"a\n', 'a"",""b,"c\n'])
def test_unbalanced_quotes_take_linear_time(read_content, line):
    start = time.process_time()
    rows = read_content("question,answer\n" + line * 20_000)
    assert time.process_time() - start < 5
    assert any(isinstance(row, Rejection) for row in rows)


def test_header_of_an_appended_file_is_not_a_row(read_content):
    rows = read_content("\ufeffquestion,answer\nQ1,1\n\ufeffquestion,answer\nQ2,2\n")
    assert list_cells(rows) == [["Q1", "1"], "rejected", ["Q2", "2"]]


def test_rule_of_a_markdown_table_is_not_a_row(read_content):
    assert list_cells(read_content("|question|answer|\n|---|:---:|\n|Q1|1|\n")) == [["Q1", "1"]]
