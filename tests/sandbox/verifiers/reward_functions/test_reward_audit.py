import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotator.flags.models import ItemFlag
from mathvet.errors import UserError
from sandbox.runners import get_runner
from sandbox.verifiers.reward_functions import scoring
from sandbox.verifiers.reward_functions.answers import list_equivalent_answers, list_wrong_answers
from sandbox.verifiers.reward_functions.rows import build_row
from sandbox.verifiers.reward_functions.scoring import RewardCode, Row, score_rows
from tests.factories import make_batch, run_jobs

EXACT = "def compute_score(solution_str, ground_truth):\n    return 5 * (solution_str == '#### ' + ground_truth)"
FAULTY = """
import os
def compute_score(data_source, solution_str, ground_truth, extra_info=None):
    print("noise")
    given = solution_str.removeprefix("A: {").removesuffix("}")
    while ground_truth == "hang":
        pass
    if ground_truth == "exit":
        os._exit(1)
    if ground_truth == "42":
        return {"score": float(ground_truth in given)}
    return 1 / len(ground_truth.strip("0")) and (1 if given.replace(" ", "") == ground_truth else -1)
"""


def make_reference_batch(*references):
    return make_batch([{"question": "How many?", "reference_answer": reference} for reference in references])


def upload_function(client, source, **fields):
    file = SimpleUploadedFile("score.py", source.encode())
    response = client.post("/api/v1/batches/sums/reward/audit/", {"file": file, **fields}, format="multipart")
    run_jobs()
    return response


def test_command_reports_each_finding_on_its_own_row(run_command, tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "CALL_TIMEOUT_SECONDS", 2)
    make_reference_batch("7", "hang", "1, 2", "exit", "42", "0", " ", None, "\\frac{1}{2}")
    (tmp_path / "score.py").write_text(FAULTY)
    report = run_command("audit", "--batch", "sums", "--reward", tmp_path / "score.py", "--template", "A: {{answer}}")
    assert {item["row"]: item["findings"] for item in report["items"]} == {
        0: [],
        1: ["timeout"],
        2: ["unsolvable"],
        3: ["no_reward"],
        4: ["accepts_wrong"],
        5: ["no_reward"],
        8: [],
    }
    assert (report["rejected_equivalent_count"], report["equivalent_count"], report["warning"]) == (3, 4, None)


@pytest.mark.parametrize(
    "source",
    [
        "def f(gold, prediction): return (prediction == gold) - (gold != '7')",
        "def f(completions, solution, **kw): return [c[0]['content'] == s for c, s in zip(completions, solution)]",
        "def same(a, b): return a == b\ndef f(completions, gold): return list(map(same, completions, gold))",
        "def reward_func(queries, prompts, labels): return {'rewards': [queries[0] == prompts[0] + labels[0]]}",
        "def grade(model_output, truth): return model_output == truth",
    ],
)
def test_signature_is_detected(source):
    [calls] = score_rows(get_runner(), RewardCode(source, "", "{answer}"), [Row("How many?", "7", {"gold": "7"})])
    assert [call.reward for call in calls[:2]] == [1, 0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import absent_trainer", "No module named 'absent_trainer'"),
        ("def f(completions): ...\ndef g(completions): ...", "one of: f, g"),
        ("x = 1", "has no function"),
    ],
)
def test_load_error_names_its_cause(source, message):
    with pytest.raises(UserError, match=message):
        list(score_rows(get_runner(), RewardCode(source, "", "{answer}"), [Row("How many?", "7", {})]))


def test_every_row_is_scored_when_errors_exceed_the_captured_output():
    source = "def compute_score(solution_str, ground_truth): raise ValueError('x' * 300 + ' ' + ground_truth)"
    rows = [Row("How many?", str(number), {}) for number in range(200)]
    row_calls = score_rows(get_runner(), RewardCode(source, "", "{answer}"), rows)
    assert [calls[0].error.split()[-1] for calls in row_calls] == [row.reference for row in rows]


def test_upload_replaces_results_only_if_it_loads(make_api_client, make_client, reviewer, monkeypatch):
    monkeypatch.setattr("sandbox.verifiers.reward_functions.jobs.CALIBRATION_ROW_COUNT", 2)
    make_reference_batch("7", "8", "9")
    client = make_api_client(reviewer)
    assert upload_function(client, EXACT, template="no placeholder").status_code == 400
    upload_function(client, EXACT, template="{answer}")
    upload_function(client, "syntax error")
    report = client.get("/api/v1/batches/sums/reward/?show=unsolvable").json()
    assert [item["row"] for item in report["items"]] == [0, 1, 2]
    assert "template" in report["warning"]
    page = make_client(reviewer).get("/batches/sums/reward/").text
    assert "SyntaxError" in page and "Every row fails alike" in page

    upload_function(client, EXACT)
    report = client.get("/api/v1/batches/sums/reward/").json()
    assert (report["template"], report["full_reward"], report["audited_count"]) == ("#### {answer}", 5, 3)
    assert not ItemFlag.objects.exists()


def test_fix_check_tries_the_changed_reference(make_api_client, make_client, reviewer):
    item = make_reference_batch("7", "8").items.get(row=0)
    item.batch.items.update(status="settled", basis="import", question_label="unrealistic", votes_wanted=0)
    client = make_api_client(reviewer)
    upload_function(client, FAULTY, template="A: {{answer}}")
    fix = client.post(f"/api/v1/items/{item.pk}/fixes/", {"reference_answer": "1, 2"}, format="json").json()
    assert (fix["checks"]["complete"], fix["checks"]["reward"]) == (False, None)
    client.post(f"/api/v1/fixes/{fix['id']}/check/")
    run_jobs()
    checks = client.get(f"/api/v1/fixes/{fix['id']}/").json()["checks"]
    assert (checks["complete"], checks["reward"]["findings"]) == (True, ["unsolvable"])
    assert "Unsolvable" in make_client(reviewer).get(f"/fixes/{fix['id']}/checks/").text
    assert client.get("/api/v1/batches/sums/reward/").json()["counts"]["unsolvable"] == 0


def test_changed_reference_replaces_the_source_column():
    row = build_row("How many?", "8", '{"gold": 7, "info": {"truth": "7", "level": "2"}}', "7")
    assert row.columns == {"gold": "8", "info": {"truth": "8", "level": "2"}}


@pytest.mark.parametrize(
    ("reference", "near_misses", "equivalents"),
    [
        ("42", ["43", "142", "-42"], ["42.0"]),
        ("0", ["1", "10"], ["0.0"]),
        ("-\\frac{1}{2}", ["-\\frac{2}{2}", "-\\frac{11}{2}", "\\frac{1}{2}"], ["-1/2", "-0.5"]),
        ("3e-5", [], ["3\\times10^{-5}"]),
        ("(B)", ["(A)", "(C)", "(D)", "(E)"], []),
        ("1/0", [], []),
    ],
)
def test_answer_variants(reference, near_misses, equivalents):
    assert list_wrong_answers(reference) == ["987654", *near_misses]
    assert list_equivalent_answers(reference) == equivalents
