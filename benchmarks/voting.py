"""Benchmarks storing a vote and fetching the next item, through the API and through the page."""

import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from rest_framework.test import APIClient

from annotator.models import Batch, Serving, Vote
from benchmarks.batch_generator import generate_batch, vacuum_database
from benchmarks.harness import (
    BenchmarkClient,
    ResultTable,
    format_latency,
    measure_milliseconds,
    run_command,
    run_server,
    write_rows,
)
from mathvet.accounts.actions import add_user
from mathvet.accounts.models import User
from mathvet.db.bulk import insert_rows

CYCLE_COUNT, WARM_UP_COUNT = 150, 6
VOTE_PAYLOAD = {"question": "correct", "answer": "computing_error"}
_ITEM_ID_PATTERN = re.compile(rb'data-draft="vote-(\d+)"')


def build_api_cycle(client: BenchmarkClient, batch: str) -> Callable[[], None]:
    item = client.call_api("POST", f"batches/{batch}/next/")

    def run_cycle() -> None:
        nonlocal item
        client.call_api("PUT", f"items/{item['id']}/vote/", VOTE_PAYLOAD)
        item = client.call_api("POST", f"batches/{batch}/next/")

    return run_cycle


def build_page_cycle(client: BenchmarkClient, batch: str) -> Callable[[], None]:
    html = client.send_htmx_request("GET", f"/batches/{batch}/label/")

    def run_cycle() -> None:
        nonlocal html
        [item] = _ITEM_ID_PATTERN.findall(html)
        html = client.send_htmx_request("POST", f"/items/{int(item)}/vote/", b"question=correct&answer=computing_error")

    return run_cycle


def count_cycle_queries(client: BenchmarkClient, batch: str) -> int:
    api_client = APIClient(headers={"Authorization": f"Token {client.token}", "Host": "localhost"})
    item = api_client.post(f"/api/v1/batches/{batch}/next/").json()
    with CaptureQueriesContext(connection) as captured:
        api_client.put(f"/api/v1/items/{item['id']}/vote/", VOTE_PAYLOAD)
        api_client.post(f"/api/v1/batches/{batch}/next/")
    return sum(query["sql"] not in ("BEGIN", "COMMIT", "BEGIN IMMEDIATE") for query in captured)


@transaction.atomic
def insert_prior_votes(batch: Batch, user: User, vote_count: int) -> None:
    items = list(batch.items.filter(status="open").order_by("position").values_list("pk", "position")[:vote_count])
    labels = {"question_label": "correct", "answer_label": "correct", "kind": "first", "seat": 1}
    insert_rows(Vote, ["item_id"], [item[:1] for item in items], batch_id=batch.pk, annotator_id=user.pk, **labels)
    insert_rows(Serving, ["item_id", "reached"], items, batch_id=batch.pk, user_id=user.pk, state="voted")
    Serving.objects.filter(user=user, item=items[-1][0]).update(served_at=timezone.now())
    batch.items.filter(status="open", position__lte=items[-1][1]).update(votes_wanted=2, pattern="0a")


def create_batches(size: int, rows_path: Path, leading_annotator: User) -> None:
    import_result = run_command("import", write_rows(rows_path, size), "--batch", f"real-{size}")
    print(f"- import of {size:,} items: {import_result}", flush=True)
    generate_batch(f"late-{size}", size, labelled_fraction=0.9)
    insert_prior_votes(
        generate_batch(f"ahead-{size}", size, labelled_fraction=0), leading_annotator, min(50_000, size // 2)
    )
    # the constant votes fail gold checks, which would pause the annotators
    Batch.objects.update(checks_before_pause=500)


def run_benchmark(options: Namespace) -> None:
    table, leading_annotator = ResultTable(), add_user("annotator-0", "annotator")
    for size in options.sizes:
        create_batches(size, options.rows, leading_annotator)
    vacuum_database()
    with run_server() as port:
        clients = [BenchmarkClient(port, f"annotator-{number}") for number in range(6)]
        cases: dict[tuple[str, int], list[Callable[[], None]]] = {}
        for size in options.sizes:
            cases["API", size] = [build_api_cycle(client, f"real-{size}") for client in clients[:3]]
            cases["Page", size] = [build_page_cycle(client, f"real-{size}") for client in clients[3:]]
            cases["API, 90% done", size] = [build_api_cycle(client, f"late-{size}") for client in clients[:3]]
            cases["API, up to 50,000 votes ahead", size] = [build_api_cycle(clients[0], f"ahead-{size}")]
        # Interleave the cases, so that drift in the machine's speed affects all of them equally.
        durations_by_case = defaultdict(list)
        for iteration in range(WARM_UP_COUNT + CYCLE_COUNT):
            for case, cycles in cases.items():
                durations_by_case[case].append(measure_milliseconds(cycles[iteration % len(cycles)]))
        for (name, size), durations in durations_by_case.items():
            table.add_result(name, size, format_latency(durations[WARM_UP_COUNT:]))
        for size in options.sizes:
            table.add_result("Queries", size, str(count_cycle_queries(clients[1], f"real-{size}")))
    table.print_results()
