import pytest
from pyarrow import parquet

from sandbox.bundles import unpack_bundle
from sandbox.models import Task
from sandbox.verifiers.generation.actions import _build_task_files, _create_tasks
from sandbox.verifiers.repair import parse_expected_answer
from tests.factories import CONTRADICTION, build_verdict_fields, make_batch

REFERENCE = '\\frac{1}{2} "$x"'


def test_generated_task_is_sound_and_exported(run_command, tmp_path):
    rows = [{"reference_answer": REFERENCE}, {"reference_answer": " "}, {"reference_answer": "3", "fate": "dropped"}]
    make_batch([{"question": "How many?", **row} for row in rows])
    report = run_command("generate_tasks", "--batch", "sums")
    assert (report["created_count"], report["skipped_count"]) == (1, 2)
    task = Task.objects.get()
    ratios = {probe.kind: probe.pass_ratio for probe in task.audit.probes}
    assert (task.state, ratios["solution"], ratios["wrong"], ratios["missing"]) == ("sound", 1, 0.5, 0)
    assert run_command("generate_tasks", "--batch", "sums")["created_count"] == 0

    run_command("export", "--batch", "sums", "--format", "harbor", "--out", tmp_path / "tasks.parquet")
    [record] = parquet.read_table(tmp_path / "tasks.parquet").to_pylist()
    files = unpack_bundle(record["task_binary"])
    assert (record["path"], parse_expected_answer(files)) == ("sums-000000", REFERENCE)
    assert files["instruction.md"].startswith(b"How many?\n") and b"/app/answer.txt" in files["instruction.md"]


@pytest.mark.parametrize(
    ("reference", "expected_answer"),
    [
        (r"$\frac{1}{2}$", r"\frac{1}{2}"),
        (r"\( (1, 2) \)", "(1, 2)"),
        (r"\boxed{42}", "42"),
        (r"Six sevens are $\boxed{42}$.", "42"),
        ("She sells 9 eggs for $2 each.\n#### 18", "18"),
        ("$1$ or $2$", "$1$ or $2$"),
        (r"\$5", r"\$5"),
    ],
)
def test_expected_answer_has_the_format_that_the_instruction_requests(reference, expected_answer):
    assert parse_expected_answer(_build_task_files("How many?", reference, equivalent=False)) == expected_answer


def test_task_follows_a_fix_that_was_proposed_before_it_existed(make_api_client, reviewer, admin):
    batch = make_batch([{"question": "How many?", "reference_answer": "7", **build_verdict_fields(CONTRADICTION)}])
    author, accepter = make_api_client(reviewer), make_api_client(admin)
    edit = {"question": "How many now?", "reference_answer": "8"}
    fix = author.post(f"/api/v1/items/{batch.items.get().pk}/fixes/", edit, format="json").json()
    author.post(f"/api/v1/fixes/{fix['id']}/propose/", {}, format="json")
    _create_tasks(batch, (0,), equivalent=False)
    for action, question, reference in (("accept", b"How many now?", "8"), ("revert", b"How many?", "7")):
        revision = accepter.get(f"/api/v1/fixes/{fix['id']}/").json()["revision"]
        response = accepter.post(f"/api/v1/fixes/{fix['id']}/{action}/", {"revision": revision}, format="json")
        assert response.status_code == 200, response.json()
        files = Task.objects.get().current.files
        assert (files["instruction.md"].splitlines()[0], parse_expected_answer(files)) == (question, reference)
