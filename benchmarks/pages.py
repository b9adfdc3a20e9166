"""Benchmarks every read-only page and API call on a batch that is 90% labelled."""

import random
import statistics
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial

from annotator.models import Batch, Import
from benchmarks.batch_generator import generate_batch, vacuum_database
from benchmarks.harness import BenchmarkClient, ResultTable, measure_milliseconds, run_server
from benchmarks.routes import build_url_arguments, list_routes
from mathvet.accounts.actions import create_invitation
from mathvet.accounts.models import User
from mathvet.jobs.actions import wait_for_job
from mathvet.jobs.runner import run_job
from review.exports.actions import start_export
from review.fixes.drafts import start_fix
from review.fixes.queue import get_faulty_items
from review.llm.providers.actions import save_provider
from review.models import Run

REPEAT_COUNT = 5
QUERY_STRINGS_BY_ROUTE = {
    "items": [
        *("status=review", "answer_label=logic_error", "disagreement=1", "annotator={user_id}", "q=nowhere"),
        *("side=answer&pair=logic_error,computing_error", "evidence=code_fails", "finding=timeout", "start=900"),
    ],
    "items-count": ["disagreement=1", "annotator={user_id}"],
    "fixes": ["type=question.unrealistic", "show=proposed"],
    "history": ["topic=fix", "actor={user_id}&batch={name}"],
    "trends": ["batch={name}&column=generator"],
    "leaderboard": ["column=generator"],
    "model-run": ["verdict=error&predicted=correct"],
    "api-leaderboard": ["task=answer_detection"],
    "api-split": ["column=generator"],
}


def create_related_objects(batch: Batch, admin: User) -> dict[str, object]:
    item = get_faulty_items(batch).filter(gold=False).earliest("row")
    start_fix(item, admin)
    for name in ("one", "two", "three"):
        encoded_predictions = "".join(random.choices("012", k=batch.size))
        Run.objects.create(
            batch=batch, task_name="answer_detection", model_name=name, listed=True, marks=encoded_predictions
        )
    export = start_export([batch], "jsonl", by=admin, items=[item.pk])
    assert export.job
    run_job(export.job.pk)
    wait_for_job(export.job, 60)
    Import.objects.create(batch=batch, batch_name=batch.name, job=export.job)
    return build_url_arguments(item)


def iter_urls(arguments: dict[str, object]) -> Iterator[tuple[str, str]]:
    for route in list_routes():
        for query in ["", *QUERY_STRINGS_BY_ROUTE.get(route.name, [])]:
            separator = "?" * bool(query)
            yield route.name + separator + query, route.build_path(arguments) + separator + query.format(**arguments)


def iter_requests(batch: Batch, port: int) -> Iterator[tuple[str, Callable[[], object]]]:
    admin = BenchmarkClient(port, "boss", "admin")
    arguments = create_related_objects(batch, admin.user)
    vacuum_database()
    for name, path in iter_urls(arguments):
        if admin.send_request("GET", path)[0] == 200:
            yield name, partial(admin.send_request, "GET", path)
    annotator = BenchmarkClient(port, "simulated-annotator-1")
    for page in ("items", "fixes", "work", f"annotators/{annotator.user.pk}"):
        path = f"/batches/{batch.name}/{page}/"
        yield f"{page.partition('/')[0]}, as an annotator", partial(annotator.send_request, "GET", path)


def _measure_median(action: Callable[[], object]) -> str:
    return f"{statistics.median(measure_milliseconds(action) for _ in range(REPEAT_COUNT)):.0f} ms"


def run_benchmark(options: Namespace) -> None:
    table = ResultTable()
    save_provider("unused", by=None, url="http://127.0.0.1/v1", model="unused")
    create_invitation("annotator", by=None)
    with run_server() as port:
        for size in options.sizes:
            batch = generate_batch(f"batch-{size}", size, labelled_fraction=0.9)
            for name, action in iter_requests(batch, port):
                table.add_result(name, size, _measure_median(action))
            sparse_batch, admin = (
                generate_batch(f"fresh-{size}", size, labelled_fraction=min(0.9, 1000 / size)),
                BenchmarkClient(port, "boss", "admin"),
            )
            vacuum_database()
            for page in ("", "work/", "annotators/", "fixes/"):
                action = partial(admin.send_request, "GET", f"/batches/{sparse_batch.name}/{page}")
                table.add_result(
                    f"{page[:-1] or 'batch'}, with only 1,000 items labelled", size, _measure_median(action)
                )
    table.print_results()
