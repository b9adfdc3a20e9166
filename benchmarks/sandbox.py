"""Benchmarks the audit, the repair, a probe from the editor, and evidence collection."""

from argparse import Namespace

from django.conf import settings
from pyarrow import parquet

from benchmarks.harness import BenchmarkClient, format_latency, measure_milliseconds, run_command, run_server
from sandbox.models import Task

PROBE_COUNT, REPAIR_COUNT = 20, 100


def measure_editor_probe(client: BenchmarkClient, task: Task) -> float:
    fix = client.call_api("POST", f"items/{task.pk}/fixes/", {"repair": "exact", "expected_answer": f"{task.pk}.5"})

    def run_probe() -> None:
        page = client.send_htmx_request("POST", f"/fixes/{fix['id']}/save/", b"check=1")
        while b"Running" in page:
            page = client.send_htmx_request("GET", f"/fixes/{fix['id']}/checks/")

    return measure_milliseconds(run_probe)


def run_benchmark(options: Namespace) -> None:
    run_command("import", options.rows, "--batch", "answers")
    evidence = run_command("evidence", "--batch", "answers")
    print(f"- evidence, {len(evidence.report['items']):,} answers: {evidence}", flush=True)
    if not options.tasks:
        return
    print(f"- import of the tasks: {run_command('import', options.tasks, '--batch', 'tasks')}", flush=True)
    audit = run_command("audit", "--batch", "tasks")
    print(f"- audit, {len(audit.report['tasks']):,} tasks: {audit}", flush=True)
    print(f"- audit again, with nothing changed: {run_command('audit', '--batch', 'tasks')}", flush=True)
    sample_path = settings.MATHVET_HOME / "sample.parquet"
    parquet.write_table(parquet.read_table(options.tasks).slice(0, REPAIR_COUNT), sample_path)
    run_command("import", sample_path, "--batch", "sample")
    repair = run_command("repair", "--batch", "sample", "--accept")
    print(f"- repair and accept, {repair.report['repaired']} audited tasks: {repair}", flush=True)
    harbor = run_command("export", "--batch", "tasks", "--format", "harbor", "--out", sample_path)
    print(f"- export harbor: {harbor}", flush=True)
    with run_server() as port:
        client = BenchmarkClient(port, "reviewer", "reviewer")
        durations = [measure_editor_probe(client, task) for task in Task.objects.order_by("row")[: PROBE_COUNT + 1]]
    print(
        f"- probing a draft in the editor: {format_latency(durations[1:])}; the first, {durations[0]:.0f} ms",
        flush=True,
    )
