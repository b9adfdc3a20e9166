from django.urls import reverse

from annotator.batch_settings.actions import delete_batch
from review.exports.actions import start_export
from tests.factories import make_batch, run_jobs


def test_the_job_list_names_the_batch_until_it_is_deleted(admin, client):
    batch = make_batch(1)
    start_export([batch], "jsonl", by=admin)
    run_jobs()
    client.force_login(admin)
    batch_cell = f'<td><a href="{batch.get_absolute_url()}">{batch.name}</a></td>'
    assert batch_cell in client.get(reverse("jobs")).text

    delete_batch(batch, batch.name, by=admin)
    html = client.get(reverse("jobs")).text
    assert batch_cell not in html
    assert '<td><span class="muted">Deleted</span></td>' in html
