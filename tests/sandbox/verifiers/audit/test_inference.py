import io
import json

import pytest
from django.core.management import call_command
from django.urls import reverse

from sandbox.models import Task
from sandbox.runners import get_runner
from sandbox.verifiers.audit import actions
from sandbox.verifiers.probing.analysis import audit_task
from sandbox.verifiers.probing.inference import ProbeCache
from sandbox.verifiers.probing.probes import Probe
from sandbox.verifiers.repair import build_sound_task
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import build_pytest_source, make_isolated_task, make_v1_task, make_v3_task

PASSED_SOLUTION = Probe("solution", None, 1, "", 1, parsed=True, timed_out=False, output="")


def make_edited_task(answer, comparison):
    return make_isolated_task(
        answer, tests=build_pytest_source(answer).replace("found == expected_content", comparison)
    )


@pytest.mark.no_database
@pytest.mark.parametrize("make_files", [make_isolated_task, make_v3_task, lambda answer: build_sound_task("Q", answer)])
def test_exact_verifiers_of_one_template_share_a_group(make_files):
    cache = ProbeCache()
    first, second = (cache.get_group(make_files(answer), answer, PASSED_SOLUTION) for answer in ("42", "(3, x)"))
    assert first is second is not None


@pytest.mark.no_database
@pytest.mark.parametrize(
    ("files", "answer"),
    [
        (make_edited_task("42", "abs(float(found) / float(expected_content) - 1) < 0.01"), "42"),
        (make_edited_task("42", "found.strip('-') == expected_content"), "42"),
        (make_edited_task("42", "found[:3] == expected_content[:3]"), "42"),
        (make_edited_task("42", "found == expected_content or found == '7'"), "42"),
        (make_v1_task("42"), "42"),
        (make_isolated_task("$5"), "$5"),
        (make_isolated_task("PASS"), "PASS"),
    ],
)
def test_nothing_is_inferred_if_the_answer_can_affect_the_outcome(files, answer):
    assert ProbeCache().get_group(files, answer, PASSED_SOLUTION) is None


@pytest.mark.no_database
def test_inferred_result_equals_a_full_audit():
    cache = ProbeCache()
    audit_task(get_runner(), make_v3_task("42"), cache=cache)
    inferred, full = (audit_task(get_runner(), make_v3_task("-7.5"), cache=value) for value in (cache, None))
    assert [probe.kind for probe in inferred.probes if not probe.inferred] == ["solution"]
    assert inferred.probe_kinds_by_finding == full.probe_kinds_by_finding
    assert [vars(probe) | {"inferred": False} for probe in inferred.probes] == [vars(probe) for probe in full.probes]


@pytest.mark.django_db
def test_report_shows_inferred_and_untested_tasks(client, reviewer, monkeypatch):
    monkeypatch.setattr(actions, "get_cpu_count", lambda: 1)
    keyless_task = build_sound_task("Q", "5")
    keyless_task["tests/test_state.py"] = keyless_task["tests/test_state.py"].replace(b"read(EXPECTED)", b"str(5)")
    del keyless_task["solution/solve.sh"], keyless_task["tests/expected_answer.txt"]
    make_task_batch({"a": make_v3_task("1"), "b": make_v3_task("2"), "keyless": keyless_task})
    stdout = io.StringIO()
    call_command("audit", "--batch", "tasks", "--json", stdout=stdout, stderr=io.StringIO())
    report = json.loads(stdout.getvalue())
    assert [report["counts"][name] for name in ("inferred", "untested", "sound")] == [1, 1, 0]
    assert "no solution" in report["tasks"][2]["untested"]

    client.force_login(reviewer)
    [task] = client.get(reverse("audit", args=["tasks"]), {"show": "inferred"}).context["tasks"]
    assert "Not run." in client.get(task.get_absolute_url()).text
    assert "Not tested" in client.get(Task.objects.get(path="keyless").get_absolute_url()).text
