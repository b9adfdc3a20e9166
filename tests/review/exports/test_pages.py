import io
import json
import zipfile

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import reverse

from annotator.labelling.visibility import (
    exclude_votable_items,
)
from mathvet.atomic_write import list_files
from mathvet.errors import UserError
from mathvet.models import Event
from review.exports.actions import start_export
from review.exports.export_request import NO_LICENCE
from review.models import Export
from tests.factories import CORRECT, make_batch, make_user, make_vote, run_jobs


def read_body(response):
    return b"".join(response.streaming_content)


def list_row_keys(response):
    return [(row["batch"], row["row"]) for row in map(json.loads, read_body(response).splitlines())]


def test_the_api_starts_lists_downloads_and_deletes(
    admin, make_api_client, settings, django_capture_on_commit_callbacks
):
    make_batch(2)
    make_batch(1, "more")
    api = make_api_client(admin)
    response = api.post("/api/v1/exports/", {"batches": ["sums", "more", "sums"], "format": "jsonl"})
    [export_data] = api.get("/api/v1/batches/more/exports/").json()
    assert (response.status_code, export_data["batches"]) == (202, ["sums", "more"])
    assert api.get(f"/api/v1/exports/{export_data['id']}/download/").status_code == 409

    run_jobs()
    download = api.get(api.get(f"/api/v1/jobs/{response.json()['id']}/").json()["result"]["download"])
    assert f"sums-more-jsonl-{export_data['id']}.jsonl" in download["Content-Disposition"]
    assert list_row_keys(download) == [("sums", 0), ("sums", 1), ("more", 0)]

    with django_capture_on_commit_callbacks(execute=True):
        assert api.delete(f"/api/v1/exports/{export_data['id']}/").status_code == 204
    assert api.get(f"/api/v1/exports/{export_data['id']}/").status_code == 404
    assert list_files(settings.MATHVET_HOME) == []
    assert Event.objects.filter(topic="export", actor=admin).count() == 6


def test_invalid_requests_are_rejected_with_reason(admin, make_api_client):
    make_batch(1)
    other_batch_item_id = make_batch(1, "other").items.get().pk
    for overrides, reason in [
        ({"format": "pdf"}, "format"),
        ({"licence": "mine"}, "licence"),
        ({"batches": ["none"]}, "no batch named"),
        ({"items": []}, "no items"),
        ({"items": [other_batch_item_id]}, f"Item {other_batch_item_id} is not in"),
    ]:
        response = make_api_client(admin).post("/api/v1/exports/", {"batches": ["sums"], "format": "csv"} | overrides)
        assert response.status_code in (400, 404)
        assert reason in response.json()["detail"]
    assert not Export.objects.exists()


def test_only_admins_export(admin, reviewer, make_client, make_api_client):
    pk = start_export([make_batch(1)], "hf", by=admin).pk
    run_jobs()
    for client, prefix in ((make_client(reviewer), ""), (make_api_client(reviewer), "/api/v1")):
        assert client.get(f"{prefix}/batches/sums/exports/").status_code == 403
        assert client.get(f"{prefix}/exports/{pk}/download/").status_code == 403
        assert client.post(f"{prefix}/exports/{pk}/push/").status_code == 403


def test_selection_by_ids_or_filter_exports_complete_rows(reviewed_batch, admin, make_client):
    client, url = make_client(admin), reverse("exports", args=["sums"])
    ids = f"{reviewed_batch.items.get(row=2, version=1).pk},{reviewed_batch.items.get(row=0).pk}"
    assert "Selected items: 2." in client.get(url, {"items": ids}).text
    client.post(url, {"format": "jsonl", "items": ids})
    start_export(
        [reviewed_batch], "jsonl", by=admin, items=reviewed_batch.items.filter(status="review").order_by("-row")
    )
    start_export([reviewed_batch], "hf", by=admin, items=reviewed_batch.items.filter(row=0))
    run_jobs()

    ids_response, filter_response, dataset = (
        client.get(f"/exports/{export.pk}/download/") for export in Export.objects.order_by("pk")
    )
    assert (list_row_keys(ids_response), list_row_keys(filter_response)) == ([("sums", 0), ("sums", 2)], [("sums", 6)])
    card = zipfile.ZipFile(io.BytesIO(read_body(dataset))).read("README.md").decode()
    assert "This is a selection" in card
    assert "| `question` | 1 |" in card


def test_download_forfeits_votes_on_exactly_the_exported_rows(admin, annotators, make_client):
    batch, downloader = make_batch(5), make_user("admin-2", "admin")
    items = voted, untouched, own_item, later_item, unselected = list(batch.items.order_by("row"))
    make_vote(voted, annotators[0], CORRECT)
    make_vote(unselected, annotators[0], CORRECT)
    make_vote(own_item, downloader, CORRECT)
    export = start_export([batch], "csv", by=admin, items=[item.pk for item in items[:4]])
    run_jobs()
    make_vote(later_item, annotators[0], CORRECT)

    read_body(make_client(downloader).get(reverse("export-download", args=[export.pk])))
    assert list(exclude_votable_items(downloader, batch.items.order_by("row"))) == [
        voted,
        untouched,
        own_item,
        later_item,
    ]
    assert not exclude_votable_items(admin, batch.items)
    with pytest.raises(UserError, match="seen this item's labels"):
        make_vote(voted, downloader, CORRECT)


def test_an_admin_exports_downloads_and_deletes_in_the_browser(site, reviewed_batch, admin, load_dataset, tmp_path):
    make_batch(1, "more")
    page = site.open_page(admin, "/batches/sums/exports/", viewport={"width": 768, "height": 900})
    page.get_by_label("Licence").select_option("mit")
    page.get_by_text("Add other batches").click()
    page.get_by_label("more").check()
    page.get_by_role("button", name="Start export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    zipfile.ZipFile(download.value.path()).extractall(tmp_path / "dataset")
    assert len(load_dataset(tmp_path / "dataset")) == 10
    assert "license: mit" in (tmp_path / "dataset" / "README.md").read_text()

    page.get_by_text("Push to the Hugging Face Hub").click()
    page.get_by_role("textbox", name="Dataset", exact=True).fill("no-owner")
    page.get_by_role("button", name="Push").click()
    page.get_by_text("Name the dataset as owner/name").wait_for()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert Axe().run(page).response["violations"] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    page.get_by_text("No exports yet").wait_for()


@pytest.mark.parametrize("url_name", ["exports", "items-selection"])
def test_a_retry_before_the_first_response_is_stored_starts_no_second_export(admin, client, url_name):
    url = reverse(url_name, args=[make_batch(2).name])
    data = {"format": "jsonl", "licence": NO_LICENCE, "export": "1", "everything": "on"}
    for idempotency_key, expected_count in [("first", 1), ("first", 1), ("second", 2)]:
        client.logout()  # a new session has no stored navigation, as while the first request is running
        client.force_login(admin)
        response = client.post(url, data, headers={"HX-Request": "true", "Idempotency-Key": idempotency_key})
        assert response.status_code < 400
        assert Export.objects.count() == Event.objects.filter(topic="export").count() == expected_count
