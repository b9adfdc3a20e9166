import json
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from annotator.importing.actions import create_draft_import
from annotator.models import Batch, Content, Import, Vote
from tests.factories import make_batch, run_jobs

CSV_CONTENT = b"text,working\nWhat is 1 + 1?,2\n,3\n"


def make_upload(content=CSV_CONTENT, name="数学 rows.csv"):
    return SimpleUploadedFile(name, content)


def post_import(api, path, **fields):
    return api.post(f"/api/v1/batches/sums/import/{path}", fields, format="multipart")


@pytest.mark.parametrize("storage", ["FileSystemStorage", "InMemoryStorage"])
def test_file_import_runs_as_job_and_returns_report(make_api_client, admin, settings, storage):
    settings.STORAGES = {**settings.STORAGES, "default": {"BACKEND": f"django.core.files.storage.{storage}"}}
    api = make_api_client(admin)
    response = post_import(api, "", file=make_upload(), map=["question=text", "answer=working"], raters=2)
    assert response.status_code == 202
    run_jobs()
    report = api.get(f"/api/v1/jobs/{response.json()['id']}/").json()["result"]
    assert (report["imported"], report["rejected"], Batch.objects.get().raters) == (1, 1, 2)
    assert Content.objects.get().answer == "2"
    assert json.loads(api.get(f"/api/v1/imports/{report['id']}/rejected/").getvalue())["line"] == 3
    assert api.get("/api/v1/batches/sums/imports/").json()[0]["report"]["imported"] == 1
    assert not default_storage.exists(Import.objects.get().stored_files[0])


def test_preview_persists_nothing(make_api_client, admin):
    unmapped = post_import(make_api_client(admin), "preview/", file=make_upload()).json()
    assert (unmapped["columns"], unmapped["mapping"]["question"], unmapped["items"]) == (["text", "working"], "", [])
    mapped = post_import(make_api_client(admin), "preview/", file=make_upload(), map=["question=text"]).json()
    assert (mapped["items"][0]["question"], mapped["rejections"][0]["line"]) == ("What is 1 + 1?", 3)
    assert not Import.objects.exists()
    assert not Batch.objects.exists()


def test_votes_are_imported(make_api_client, admin):
    make_batch(1)
    assert (
        post_import(make_api_client(admin), "votes/", file=make_upload(b"item,rater,label\n0,x,correct\n")).status_code
        == 202
    )
    run_jobs()
    assert Vote.objects.get().seat == 1


def test_invalid_import_request_is_rejected_synchronously(make_api_client, admin):
    api = make_api_client(admin)
    assert (
        post_import(api, "").status_code == post_import(api, "", file=make_upload(), dataset="a/b").status_code == 400
    )
    assert post_import(api, "votes/", file=make_upload()).status_code == 404
    make_batch(1, state="archived")
    assert post_import(api, "", file=make_upload()).status_code == 409


def test_source_rows_require_admin_role(make_client, make_api_client, admin, reviewer):
    import_record = create_draft_import("sums", by=admin, upload=make_upload())
    assert make_client(reviewer).get(import_record.get_absolute_url()).status_code == 403
    assert make_client(reviewer).get(f"/imports/{import_record.pk}/rejected/").status_code == 403
    assert post_import(make_api_client(reviewer), "preview/", file=make_upload()).status_code == 403


def test_stale_upload_is_deleted(admin):
    stale_import = create_draft_import("old", by=admin, upload=make_upload())
    Import.objects.update(created_at=timezone.now() - timedelta(days=8))
    create_draft_import("new", by=admin, upload=make_upload())
    assert Import.objects.get().batch_name == "new"
    assert not default_storage.exists(stale_import.stored_files[0])
