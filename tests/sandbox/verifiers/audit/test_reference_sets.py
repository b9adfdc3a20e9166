"""The generated task sets, against their known findings.

A sample runs by default. MATHVET_ALL_TASKS=1 runs all 600, and MATHVET_RUNNER chooses the runner.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sandbox.bundles.sources import open_task_set
from sandbox.runners import Limits, get_runner
from sandbox.runners.bubblewrap.cold import BubblewrapRunner
from sandbox.runners.bubblewrap.warm import WarmRunner
from sandbox.verifiers.audit.actions import get_cpu_count
from sandbox.verifiers.probing.analysis import audit_task
from sandbox.verifiers.probing.inference import ProbeCache
from sandbox.verifiers.repair import parse_expected_answer, repair_task

pytestmark = pytest.mark.no_database

# The reference lists the fault that each task was built to have. These other faults follow from its scripts.
SECONDARY_FINDINGS = {
    "python-escape": {"spoofable"},  # the assertion message repeats the answer
    "quiet-pytest": {"spoofable"},  # the same
    # "$5" expands to "", so a blank answer passes. The script prints no test summary, and repeats the answer.
    "shell-expansion": {"accepts_wrong", "binary_signal", "spoofable"},
    "any-answer": {"binary_signal"},  # the script prints nothing
}
# The faults of every task in each format, and those that depend on how its answer is quoted.
FORMAT_FINDINGS = {"v1": {"binary_signal", "spoofable"}, "v2": {"spoofable"}, "v3": {"binary_signal"}}
QUOTING_FINDINGS = {"unsolvable", "mangled_answer"}
BLANK_ACCEPTANCE = b"grep -qx '' /app/answer.txt && echo 1 > /logs/verifier/reward.txt\n"


@pytest.fixture(scope="module")
def expected_findings(reference_directory):
    return json.loads((reference_directory / "data/cases/task_findings.json").read_text())


@pytest.fixture(scope="module", params=["v1", "v2", "v3"])
def versioned_tasks(request, reference_directory, tmp_path_factory):
    return request.param, generate_tasks(reference_directory, request.param, tmp_path_factory.mktemp("tasks"))


def generate_tasks(reference, task_format, directory):
    subprocess.run(
        [sys.executable, reference / "tools/make_tasks.py", task_format, directory / task_format], check=True
    )
    with open_task_set(directory / task_format, task_format) as task_set:
        return {task.path: task.files for task in task_set.tasks}


def sample_tasks(tasks, unsolvable):
    if os.environ.get("MATHVET_ALL_TASKS"):
        return tasks
    return {path: tasks[path] for path in [*unsolvable[:2], next(path for path in tasks if path not in unsolvable)]}


def collect_findings(tasks):
    with ThreadPoolExecutor(get_cpu_count()) as pool:
        results = dict(zip(tasks, pool.map(lambda files: audit_task(get_runner(), files), tasks.values()), strict=True))
    assert {result.unsupported for result in results.values()} == {""}
    return {path: set(result.probe_kinds_by_finding) for path, result in results.items()}


def test_each_task_has_exactly_its_known_findings(reference_directory, expected_findings, tmp_path):
    actual_findings = collect_findings(generate_tasks(reference_directory, "defects", tmp_path))
    assert actual_findings == {
        path: {*findings, *SECONDARY_FINDINGS.get(path, ())} for path, findings in expected_findings["defects"].items()
    }


def test_every_expected_answer_is_extracted_verbatim(reference_directory, versioned_tasks):
    rows = (reference_directory / "data/samples/math500.jsonl").read_text().splitlines()
    assert [parse_expected_answer(files) for files in versioned_tasks[1].values()] == [
        json.loads(row)["answer"] for row in rows
    ]


def test_exactly_the_unsolvable_tasks_are_found(expected_findings, versioned_tasks):
    task_format, tasks = versioned_tasks
    unsolvable = expected_findings["unsolvable"][task_format]
    actual_findings = collect_findings(sample_tasks(tasks, unsolvable))
    assert {path for path in actual_findings if "unsolvable" in actual_findings[path]} == actual_findings.keys() & set(
        unsolvable
    )
    for path, findings in actual_findings.items():
        assert findings - QUOTING_FINDINGS == FORMAT_FINDINGS[task_format], path


def test_every_repaired_task_is_sound(expected_findings, versioned_tasks):
    task_format, tasks = versioned_tasks
    actual_findings = collect_findings(
        {
            path: repair_task(files)
            for path, files in sample_tasks(tasks, expected_findings["unsolvable"][task_format]).items()
        }
    )
    assert {path: codes for path, codes in actual_findings.items() if codes} == {}


def probe_tasks(runner, tasks, cache=None):
    def probe_task(files):
        result = audit_task(runner, files, cache=cache)
        return result.probe_kinds_by_finding, [
            (probe.kind, probe.reward, probe.pass_ratio, probe.parsed) for probe in result.probes
        ]

    with closing(runner), ThreadPoolExecutor(get_cpu_count()) as pool:
        return dict(zip(tasks, pool.map(probe_task, tasks.values()), strict=True))


@pytest.mark.parametrize("task_format", ["defects", "v1", "v2", "v3"])
def test_inferred_audit_matches_full_audit_in_fresh_sandboxes(
    reference_directory, expected_findings, tmp_path, task_format
):
    tasks = generate_tasks(reference_directory, task_format, tmp_path)
    tasks = sample_tasks(tasks, expected_findings["unsolvable"][task_format]) if task_format != "defects" else tasks
    if task_format != "defects":
        last_task = list(tasks.values())[-1]
        tasks |= {
            "copy": last_task,
            "odd": last_task | {"tests/test.sh": last_task["tests/test.sh"] + BLANK_ACCEPTANCE},
        }
    warm_runner = WarmRunner(Limits())
    assert warm_runner.get_description() == "The fast path is on."
    results = probe_tasks(warm_runner, tasks, ProbeCache())
    assert results == probe_tasks(BubblewrapRunner(Limits()), tasks)
    assert task_format == "defects" or "accepts_wrong" in results["odd"][0]
