import pytest
from django.core.management import CommandError


@pytest.fixture
def compute_file_agreement(run_command, tmp_path):
    def write_and_compute(label_rows, *options, encoding="utf-8"):
        lines = [
            f"{item}\tr{rater}\t{label}\n"
            for item, labels in enumerate(label_rows)
            for rater, label in enumerate(labels)
        ]
        (tmp_path / "votes.tsv").write_text("item\trater\tlabel\n" + "".join(lines), encoding)
        return run_command("agreement", "--file", tmp_path / "votes.tsv", *options)

    return write_and_compute


@pytest.mark.parametrize(
    "label_rows",
    [
        [("correct", "Correct", " CORRECT"), ("logic_error", "Logic error", "logic-error")],
        [("1", "1.0", "1,0", "TRUE", "１"), ("0", "0.00", "-0", "false")],
        [("a", "a", "NA", "n/a"), ("b", "b", "NaN", "#N/A", "NULL", "")],
        [("ok", "Ok.", "**ok**", "<b>ok</b>", "\x1b[32mok\x1b[0m", "ok\0"), ("ok*", "OK*")],
        [("1", "1"), ("-1", "−1")],
        [("A-", "a-"), ("A", "a")],
        [("+", "+"), ("-", "-")],
    ],
)
def test_spellings_of_a_label_agree(compute_file_agreement, label_rows):
    report = compute_file_agreement(label_rows)
    assert (report["kappa"], set(report["per_label"])) == (1, {labels[0] for labels in label_rows})


def test_ambiguous_missing_label_needs_the_option(compute_file_agreement):
    label_rows = [("a", "a", "None"), ("b", "b", "None")]
    with pytest.raises(CommandError, match="Line 4: “None” can be a label or a missing vote"):
        compute_file_agreement(label_rows)
    assert compute_file_agreement(label_rows, "--missing=None")["kappa"] == 1
    assert compute_file_agreement(label_rows, "--missing=")["observed"] == pytest.approx(1 / 3)


def test_encoding_can_be_named(compute_file_agreement):
    report = compute_file_agreement([("é", "É"), ("b", "b")], "--encoding", "cp1252", encoding="cp1252")
    assert set(report["per_label"]) == {"é", "b"}


def test_items_are_matched_within_their_batch(run_command, tmp_path):
    (tmp_path / "votes.csv").write_text("batch,item,rater,label\nx,1,p,a\nx,１.0,q,a\ny,1,r,b\ny,1,s,b\n", "utf-8")
    assert run_command("agreement", "--file", tmp_path / "votes.csv")["kappa"] == 1


def test_repeated_label_column_is_refused(run_command, tmp_path):
    (tmp_path / "votes.csv").write_text("item,rater,label,label\n1,p,a,b\n")
    with pytest.raises(CommandError, match="label is repeated"):
        run_command("agreement", "--file", tmp_path / "votes.csv")
