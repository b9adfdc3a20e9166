"""Follow every link that shows a count, and check that it lists that many entries."""

import html
import re
from urllib.parse import urljoin

import pytest
from django.db import transaction

from annotator.items.counts import count_batch
from annotator.items.queries import FAULTY_ORIGINALS, build_fate_query, build_fault_query, build_status_query
from annotator.labelling.serving import serve_next_item
from annotator.labelling.submission import skip_item
from annotator.labelling.visibility import reveal_labels
from annotator.models import Batch, Item
from annotator.taxonomy import FAULTS
from review.decisions.actions import UNRESOLVED, claim_next_item, decide_item
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.funnel import count_funnel_stages
from review.fixes.queue import get_faulty_items
from review.fixes.reviews import accept_fix, drop_item, send_back_fix
from sandbox.evidence.summary import summarize_evidence
from tests.demo_data import create_demo_data
from tests.factories import run_jobs
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_isolated_task, make_v2_task

PAGINATED_MODULES = ["review.items.browser", "review.fixes", "review.llm.scoring", "sandbox.verifiers.audit"]
COUNT_LINK = re.compile(r'<a [^>]*?href="([^"]*)"[^>]*>(?:[^<]*<(?:small|span)[^>]*>)?([\d,]+)(?:</\w+>)?</a>')
LAZY_PANEL = re.compile(r'hx-get="([^"]*)" hx-trigger="(?:load|intersect)')


@pytest.fixture
def batch(admin, reviewer, model_server):
    """The demo batch, with fixed and dropped items that had flags, and with fixes in each list."""
    create_demo_data(admin)
    batch = Batch.objects.get()
    faulty_items = list(get_faulty_items(batch).filter(has_answer=True, fixes=None, gold=False).order_by("row"))
    flagged_item = next(item for item in faulty_items if item.flags.exists())
    other_items = [item for item in faulty_items if item != flagged_item]

    def propose(item, author):
        edit = Edit(question=f"{item.content.question} Explain.", answer=f"{item.content.answer} Done.")
        return propose_fix(edit_fix(start_fix(item, author), author, edit), author)

    fixes = [propose(item, admin) for item in (flagged_item, *other_items[:2])]
    run_jobs()
    accept_fix(fixes[0], reviewer, reason="Checked by hand.")
    send_back_fix(fixes[1], reviewer, "Say more.")
    drop_item(other_items[2], reviewer, "A duplicate.")
    run_jobs()
    return batch


def list_count_links(client, path):
    """Return the (URL, count) of each linked count on the page `path` and in its lazily loaded panels."""
    page = client.get(path).text
    page += "".join(client.get(html.unescape(url)).text for url in LAZY_PANEL.findall(page))
    return {(urljoin(path, html.unescape(url)), int(count.replace(",", ""))) for url, count in COUNT_LINK.findall(page)}


def count_entries(client, user, batch, url):
    """Count the rows that `url` lists or, for a queue, the items that it serves."""
    entry_count = 0
    if url.endswith("/label/"):
        while content := serve_next_item(batch.name, user).content:
            skip_item(content.pk, user, "Counted.")
            entry_count += 1
    elif url.endswith("/review/"):
        while item := claim_next_item(batch, user):
            decide_item(item, user, UNRESOLVED)
            entry_count += 1
    else:
        last_table = client.get(url.partition("#")[0]).text.rpartition("<tbody>")[2]
        entry_count = last_table.count('<th scope="row"')
    return entry_count


def test_every_linked_count_equals_length_of_its_list(batch, admin, make_client, monkeypatch):
    for module in PAGINATED_MODULES:
        monkeypatch.setattr(f"{module}.views.PAGE_SIZE", 1000)
    reveal_labels(admin, batch.items.filter(status="open")[:1])
    client, links = make_client(admin), set()
    tabs = [f"/batches/demo/{tab}" for tab in ("", "fixes/", "audit/")]
    for path in ["/", *tabs, *(run.get_absolute_url() for run in batch.model_runs.all()[:2])]:
        links |= list_count_links(client, path)
    mismatches = []
    for url, count in sorted(links):
        with transaction.atomic():
            if (entry_count := count_entries(client, admin, batch, url)) != count:
                mismatches.append((url, count, entry_count))
            transaction.set_rollback(True)
    assert mismatches == []
    urls = "".join(f"{url} " for url, _count in links)
    expected_parts = ["status=settled", "_label=", "pair=", "evidence=", "type=task", "show=faulty", "verdict="]
    expected_parts += ["show=returned", "show=reviewable", "/label/", "/review/", "/fixes/ "]
    assert [part for part in expected_parts if part not in urls] == []

    summary = summarize_evidence(batch)
    assert summary["checked"] <= summary["answers"] == batch.originals.filter(has_answer=True).count()
    queries = [FAULTY_ORIGINALS, *map(build_fate_query, Item.Fate), *map(build_fault_query, [None, *FAULTS.values()])]
    queries += [build_status_query(status, as_imported=flag) for status in Item.Status for flag in (False, True)]
    counts = count_batch(batch)
    assert [counts.count(query) for query in queries] == [query.get_items(batch).count() for query in queries]


def test_funnel_counts_task_as_faulty_before_and_after_repair(db, run_command):
    batch, _tasks = make_task_batch({"faulty": make_v2_task("x + 1"), "sound": make_isolated_task()})
    run_command("audit", "--batch", "tasks")
    assert [count_funnel_stages(batch)[stage] for stage in ("faulty", "fixed")] == [1, 0]
    run_command("repair", "--batch", "tasks", "--accept")
    assert [count_funnel_stages(batch)[stage] for stage in ("faulty", "fixed")] == [1, 1]
