"""Load test: 200 annotators each vote every 5 s on the labelling page while the same server imports and audits."""

import random
import threading
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import (
    BenchmarkClient,
    format_latency,
    measure_milliseconds,
    run_command,
    run_server,
    write_rows,
)
from benchmarks.voting import build_page_cycle

ANNOTATOR_COUNT, VOTE_INTERVAL_SECONDS, DURATION_SECONDS = 200, 5, 60
ITEM_COUNT = 100_000
PROGRESS_INTERVAL_SECONDS = 30


def simulate_annotator(client: BenchmarkClient, start_time: float) -> list[float]:
    """Send the labelling page's requests (votes and periodic progress polls). Return the vote latencies in
    milliseconds.
    """
    next_vote_time, durations = start_time + random.uniform(0, VOTE_INTERVAL_SECONDS), []
    time.sleep(max(0, next_vote_time - VOTE_INTERVAL_SECONDS - time.monotonic()))
    run_cycle, next_progress_time = (
        build_page_cycle(client, "labelled"),
        next_vote_time + random.uniform(0, PROGRESS_INTERVAL_SECONDS),
    )
    while next_vote_time < start_time + DURATION_SECONDS:
        time.sleep(max(0, next_vote_time - time.monotonic()))
        durations.append(measure_milliseconds(run_cycle))
        if next_vote_time >= next_progress_time:
            next_progress_time = next_vote_time + PROGRESS_INTERVAL_SECONDS
            client.send_htmx_request("GET", "/batches/labelled/label/progress/")
        next_vote_time += VOTE_INTERVAL_SECONDS
    return durations


def repeat_imports(admin: BenchmarkClient, rows_path: Path, stop_event: threading.Event) -> int:
    import_count = 0
    while not stop_event.is_set():
        with rows_path.open("rb") as file:
            job = admin.upload_file(f"batches/more-{import_count}/import/", file)
        while job["state"] in ("queued", "running") and not stop_event.wait(0.5):
            job = admin.call_api("GET", f"jobs/{job['id']}/")
        if job["error"]:
            raise RuntimeError(job["error"])
        import_count += job["state"] == "done"
    return import_count


def run_benchmark(options: Namespace) -> None:
    if not options.tasks:
        return
    rows_path, stop_event = write_rows(options.rows, ITEM_COUNT), threading.Event()
    run_command("import", rows_path, "--batch", "labelled")
    run_command("import", options.tasks, "--batch", "tasks")
    with run_server() as port, ThreadPoolExecutor(ANNOTATOR_COUNT + 1) as pool:
        admin, clients = (
            BenchmarkClient(port, "boss", "admin"),
            [BenchmarkClient(port, f"annotator-{n}") for n in range(ANNOTATOR_COUNT)],
        )
        audit_job, start_time = (
            admin.call_api("POST", "batches/tasks/audit/"),
            time.monotonic() + VOTE_INTERVAL_SECONDS + 1,
        )
        import_future = pool.submit(repeat_imports, admin, rows_path, stop_event)
        try:
            durations = [
                duration
                for client_durations in pool.map(lambda client: simulate_annotator(client, start_time), clients)
                for duration in client_durations
            ]
        finally:
            stop_event.set()
        import_count, audit_status = import_future.result(), admin.call_api("GET", f"jobs/{audit_job['id']}/")
    print(f"- {len(durations):,} votes with no error: {format_latency(durations)}, slowest {max(durations):.0f} ms")
    print(
        f"- meanwhile {import_count} imports of {ITEM_COUNT:,} items ended, "
        f"and the audit reached {audit_status['done']:,} tasks"
    )
