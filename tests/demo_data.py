"""Create the demo batch and run every operation on it, so that each page has data to display."""

import io

from django.core.management import call_command

from annotator.models import Batch
from benchmarks.routes import build_url_arguments
from mathvet.accounts.actions import create_invitation
from review.exports.actions import start_export
from review.fixes.drafts import start_fix
from review.fixes.queue import get_faulty_items
from tests.factories import run_jobs


def create_demo_data(admin):
    """Create the demo data and return URL arguments for a faulty item, a disputed item and a task.

    Requires the `model_server` fixture.
    """
    output_streams = {"stdout": io.StringIO(), "stderr": io.StringIO()}
    call_command("demo", **output_streams)
    call_command("audit", "--batch", "demo", **output_streams)
    call_command("evidence", "--batch", "demo", **output_streams)
    call_command("repair", "--batch", "demo", **output_streams)
    create_invitation("annotator", by=admin)
    batch = Batch.objects.get()
    start_export([batch], "hf", by=admin)
    run_jobs()
    current_items = batch.items.filter(fate="").order_by("row")
    querysets = [
        current_items & get_faulty_items(batch),
        current_items.filter(status="review"),
        current_items.filter(has_answer=False).reverse(),
    ]
    items = [queryset.first() for queryset in querysets]
    start_fix(items[-1], admin)
    return [build_url_arguments(item) for item in items]
