"""Benchmarks every API call that writes, on a batch that is 90% labelled. A call that starts a job is timed until the
job ends.
"""

import json
import statistics
import time
from argparse import Namespace
from collections import defaultdict
from typing import Any

from django.urls import resolve

from annotator.models import Batch, Content
from benchmarks.batch_generator import generate_batch, vacuum_database
from benchmarks.harness import BenchmarkClient, ResultTable, run_server
from benchmarks.routes import list_routes
from benchmarks.stub_model import run_stub_model

ROUND_COUNT = 5
FILE_ROW_COUNT, JUDGE_LIMIT, SUGGESTION_LIMIT = 100, 100, 5


class ApiTimer:
    def __init__(self, port: int, batch: Batch) -> None:
        self.batch, self.durations = batch, defaultdict[str, list[float]](list)
        self.admin, self.annotator = BenchmarkClient(port, "boss", "admin"), BenchmarkClient(port, "newcomer")

    def time_request(
        self,
        request_line: str,
        body: Any = None,
        *,
        by: BenchmarkClient | None = None,
        file: tuple[str, str] | None = None,
    ) -> Any:
        """Send a request and record its duration. `request_line` is "METHOD path", where ~ expands to the batch's path.
        If the response is a job, wait for it and return its result.
        """
        method, path = request_line.replace("~", f"batches/{self.batch.name}").split()
        client, start_time = by or self.admin, time.perf_counter()
        result = client.upload_file(path, file, body) if file else client.call_api(method, path, body)
        if isinstance(result, dict) and "seconds_left" in result and not path.endswith("cancel/"):
            result = client.wait_for_result(result)
        self.durations[f"{method} {resolve(f'/api/v1/{path}').url_name}"].append(
            (time.perf_counter() - start_time) * 1000
        )
        return result

    def find_item_id(self, **filters: Any) -> int:
        return self.batch.items.filter(gold=False, fate="", fixes=None, **filters).earliest("row").pk


def time_voting_calls(timer: ApiTimer) -> None:
    for request_line, body in (
        ("PUT items/%d/vote/", {"question": "unrealistic"}),
        ("POST items/%d/skip/", {"reason": "?"}),
    ):
        timer.time_request(
            request_line % timer.time_request("POST ~/next/", by=timer.annotator)["id"], body, by=timer.annotator
        )
    timer.time_request(f"POST items/{timer.find_item_id(status='open')}/show-labels/")


def time_review_calls(timer: ApiTimer) -> None:
    item = timer.time_request("POST ~/review/next/")["id"]
    timer.time_request(f"PUT items/{item}/decision/", {"question": "unrealistic"})
    for resource in ("precedent", "gold"):
        timer.time_request(f"PUT items/{item}/{resource}/")
        timer.time_request(f"DELETE items/{item}/{resource}/")
    timer.time_request(f"POST items/{item}/reopen/")
    timer.time_request(f"POST items/{item}/unresolved/", {})
    for path, body in (("review/", {"items": [item]}), ("review/majority/", {"filters": {"status": "review"}})):
        timer.time_request(f"POST ~/bulk-actions/{timer.time_request(f'POST ~/{path}', body)['bulk_action']}/undo/")


def time_fix_calls(timer: ApiTimer) -> None:
    author = timer.annotator
    draft_path = f"fixes/{timer.time_request('POST ~/fixes/next/', by=author)['id']}/"
    for number, action in enumerate(("send-back", "accept")):
        timer.time_request(
            f"PATCH {draft_path}", {"question": f"What is ${number} + 0$?", "answer": f"It is ${number}$."}, by=author
        )
        timer.time_request(f"POST {draft_path}check/", by=author)
        timer.time_request(f"POST {draft_path}comments/", {"comment": "Is this better?"}, by=author)
        proposal = timer.time_request(f"POST {draft_path}propose/", by=author)
        timer.time_request(f"POST {draft_path}{action}/", {"comment": "Seen.", "revision": proposal["revision"]})
    timer.time_request(f"POST {draft_path}revert/", {})
    item = timer.find_item_id(answer_label="logic_error")
    timer.time_request(f"POST items/{item}/evidence/gather/")
    timer.time_request(f"DELETE fixes/{timer.time_request(f'POST items/{item}/fixes/', {})['id']}/")
    timer.time_request(f"POST items/{item}/drop/", {"reason": "Beyond repair."})


def time_admin_calls(timer: ApiTimer) -> None:
    user_id = timer.annotator.user.pk
    timer.time_request("PUT ~/guidelines/", {"text": f"Read closely. {time.time()}"})
    timer.time_request("PATCH ~/settings/", {"lease_minutes": 20})
    for method in ("PUT", "DELETE"):
        timer.time_request(f"{method} ~/annotators/{user_id}/pause/")
    timer.time_request("POST invitations/", {"role": "annotator"})
    timer.time_request(f"PATCH people/{user_id}/", {"role": "annotator"})
    timer.time_request(f"POST people/{user_id}/password-link/")


def time_import_export_calls(timer: ApiTimer) -> None:
    rows = "rows.jsonl", "\n".join(json.dumps({"question": f"{time.time()} + {n}?"}) for n in range(FILE_ROW_COUNT))
    timer.time_request("POST ~/import/preview/", file=rows)
    timer.time_request("POST ~/import/", file=rows)
    votes = "".join(f"{row},simulated-{time.time_ns() // 10**9},unrealistic,\n" for row in range(FILE_ROW_COUNT))
    vote_file = "votes.csv", f"item,rater,question,answer\n{votes}"
    timer.time_request("POST ~/import/votes/preview/", {"match": "row"}, file=vote_file)
    vote_report = timer.time_request("POST ~/import/votes/", {"match": "row"}, file=vote_file)
    timer.time_request(f"POST imports/{vote_report['id']}/undo/")
    export_request = {"batches": [timer.batch.name], "format": "jsonl"}
    export = timer.time_request("POST exports/", export_request | {"items": [timer.find_item_id()]})
    timer.time_request(f"DELETE exports/{export['export']}/")
    timer.time_request(f"POST jobs/{timer.admin.call_api('POST', 'exports/', export_request)['id']}/cancel/")


def time_model_calls(timer: ApiTimer, url: str) -> None:
    name, task = f"model-{time.time_ns()}", {"task": "answer_detection"}
    [endpoint] = timer.time_request("POST endpoints/", {"name": name, "url": url, "model": name})
    timer.time_request("POST ~/judge/", task | {"limit": JUDGE_LIMIT})
    timer.time_request(f"POST items/{timer.find_item_id(answer_label='logic_error')}/suggestion/", {})
    timer.time_request("POST ~/suggestions/", {"limit": SUGGESTION_LIMIT})
    timer.time_request(f"DELETE endpoints/{endpoint['id']}/")
    predictions = "\n".join(
        json.dumps({"row": row, "generated_text": "Verdict: correct"}) for row in range(FILE_ROW_COUNT)
    )
    timer.time_request("POST ~/predictions/preview/", task | {"model": "uploaded"}, file=("said.jsonl", predictions))
    timer.time_request("POST ~/predictions/", task | {"model": "uploaded"}, file=("said.jsonl", predictions))
    timer.time_request("POST ~/leaderboard/disputed/", task | {"least": 2})
    timer.time_request(f"DELETE ~/predictions/{timer.batch.model_runs.get(model_name='uploaded').pk}/")


def time_batch_wide_calls(timer: ApiTimer) -> None:
    first_ids = list(timer.batch.items.filter(row__lt=FILE_ROW_COUNT).values_list("pk", flat=True))
    Content.objects.filter(pk__in=first_ids).update(reference_answer="7")
    timer.time_request("POST ~/reward/audit/", file=("score.py", "def compute_score(a, b): return a == b"))
    timer.time_request("POST ~/tasks/generate/", {})
    for method in ("PUT", "DELETE"):
        timer.time_request(f"{method} ~/annotators/{timer.batch.votes.earliest('pk').annotator_id}/set-aside/")
    timer.time_request("POST ~/delete/", {"name": timer.batch.name})


def list_write_endpoints() -> set[str]:
    views = {route.name: resolve(route.build_path(defaultdict(lambda: 1))).func for route in list_routes()}
    return {
        f"{method} {name}"
        for name, view in views.items()
        for method in ("POST", "PUT", "PATCH", "DELETE")
        if hasattr(getattr(view, "cls", None), method.lower())
    }


def run_benchmark(options: Namespace) -> None:
    table, untimed_endpoints = ResultTable(), list_write_endpoints()
    with run_server() as port, run_stub_model() as url:
        for size in options.sizes:
            timer = ApiTimer(port, generate_batch(f"batch-{size}", size, labelled_fraction=0.9))
            vacuum_database()
            for _ in range(ROUND_COUNT):
                for scenario in (
                    time_voting_calls,
                    time_review_calls,
                    time_fix_calls,
                    time_admin_calls,
                    time_import_export_calls,
                ):
                    scenario(timer)
                time_model_calls(timer, url)
            time_batch_wide_calls(timer)
            for endpoint_name, durations in timer.durations.items():
                table.add_result(endpoint_name, size, f"{statistics.median(durations):.0f} ms")
            untimed_endpoints -= timer.durations.keys()
    table.print_results()
    print(f"\nNot timed in this part: {', '.join(sorted(untimed_endpoints))}")
