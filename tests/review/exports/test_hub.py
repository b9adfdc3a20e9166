import logging

import pytest
from django.core import serializers
from django.core.management import CommandError
from django.db import connection
from huggingface_hub import constants

from annotator.labelling.visibility import (
    exclude_votable_items,
)
from mathvet.atomic_write import list_files
from mathvet.jobs.actions import cancel_jobs
from mathvet.models import Event, Job
from review.exports import pushing
from review.exports.actions import start_export
from review.exports.pushing import start_push
from review.models import Export
from tests.factories import CORRECT, make_batch, make_vote, run_jobs
from tests.review.exports.hub_server import TOKEN, MockHubServer, Repository


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with MockHubServer() as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.shutdown()


@pytest.fixture
def completed_export(admin, annotators):
    batch = make_batch(2)
    make_vote(batch.items.get(row=0), annotators[0], CORRECT)
    export = start_export([batch], "hf", by=admin)
    run_jobs()
    export.refresh_from_db()
    return export


@pytest.fixture
def push_export(hub, completed_export, admin, make_api_client):
    """Return a function that pushes through the API, runs the job and returns the finished Job."""

    def push_and_get_job(**overrides):
        body = {"repository": "team/sums", "token": TOKEN} | overrides
        started = make_api_client(admin).post(f"/api/v1/exports/{completed_export.pk}/push/", body)
        run_jobs()
        return Job.objects.get(pk=started.json()["id"])

    return push_and_get_job


def dump_persisted_data(home):
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM review_export")
        rows = repr(cursor.fetchall()) + serializers.serialize("json", [*Job.objects.all(), *Event.objects.all()])
    return rows.encode() + b"".join((home / name).read_bytes() for name in list_files(home))


def test_the_command_pushes_a_private_dataset_in_one_commit(hub, reviewed_batch, run_export, run_command, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    directory, _ = run_export("hf", "--push", "team/sums")
    repository = hub.repositories["team/sums"]
    assert (repository.private, repository.commit_count) == (True, 1)
    assert repository.files == {".gitattributes": b""} | {
        name: (directory / name).read_bytes() for name in list_files(directory)
    }

    repository.files["LICENSE"] = b"theirs"
    make_batch(1, "new")
    assert run_command("export", "--batch", "new", "--push", "team/sums")["pushed"]["commit"] == repository.head_sha
    assert set(repository.files) == {
        ".gitattributes",
        ".mathvet-export.json",
        "README.md",
        "data/all.parquet",
        "LICENSE",
    }


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--push", "team/sums"], "HF_TOKEN"),
        (["--push", "sums"], "owner/name"),
        (["--push", "team/sums", "--format", "csv"], "Only the format hf"),
        ([], "Say where"),
    ],
)
def test_push_options_are_validated_before_export(hub, run_command, options, reason):
    make_batch(1)
    with pytest.raises(CommandError, match=reason):
        run_command("export", "--batch", "sums", *options)
    assert not Event.objects.filter(topic="export").exists()


def test_token_is_never_stored_displayed_or_logged(hub, completed_export, admin, make_client, settings, caplog):
    caplog.set_level(logging.DEBUG)
    client, home = make_client(admin), settings.MATHVET_HOME
    response = client.post(f"/exports/{completed_export.pk}/push/", {"repository": "team/sums", "token": TOKEN})
    assert TOKEN.encode() not in dump_persisted_data(home) + response.content
    assert client.post(f"/exports/{completed_export.pk}/push/", {"repository": "team/other"}).status_code == 409

    run_jobs()
    html = client.get(f"/exports/{completed_export.pk}/").text
    assert "On the Hub, private" in html
    assert Export.objects.get().hub_token == ""
    assert TOKEN.encode() not in dump_persisted_data(home) + (html + caplog.text).encode()
    assert list_files(home) == [f"files/{completed_export.file}"]
    assert exclude_votable_items(admin, completed_export.batches.get().items.filter(row=0))


def test_cancelling_queued_push_deletes_token(hub, completed_export, admin, make_client, settings):
    client = make_client(admin)
    client.post(f"/exports/{completed_export.pk}/push/", {"repository": "team/sums", "token": TOKEN})
    client.post(f"/jobs/{Job.objects.latest('pk').pk}/cancel/")
    assert Export.objects.get().hub_token == TOKEN
    client.get(f"/exports/{completed_export.pk}/")
    assert Export.objects.get().hub_token == ""
    assert (list_files(settings.MATHVET_HOME), hub.repositories) == ([f"files/{completed_export.file}"], {})


def test_push_cancelled_during_upload_is_shown_as_pushed(
    push_export, completed_export, admin, make_client, monkeypatch
):
    def cancel_then_push(*arguments, push_directory=pushing.push_directory, **options):
        cancel_jobs(Job.objects.all())
        return push_directory(*arguments, **options)

    monkeypatch.setattr(pushing, "push_directory", cancel_then_push)
    assert push_export(public=True).state == "cancelled"
    assert "On the Hub, public" in make_client(admin).get(f"/exports/{completed_export.pk}/").text


def test_worker_with_another_secret_key_asks_for_token_again(hub, completed_export, admin, settings):
    job = start_push(completed_export, "team/sums", by=admin, token=TOKEN)
    settings.SECRET_KEY = "another"
    run_jobs()
    job.refresh_from_db()
    assert ("another secret key" in job.error, hub.repositories) == (True, {})


def test_push_is_idempotent_and_supports_public_option(hub, push_export):
    assert push_export(public=True).result == push_export(public=True).result
    assert (hub.repositories["team/sums"].commit_count, hub.repositories["team/sums"].private) == (1, False)


@pytest.mark.parametrize(
    ("existing_repository", "reason"),
    [(Repository(private=False), "is public"), (Repository(True, {"README.md": b"theirs"}), "not from MathVet")],
)
def test_public_or_unrelated_dataset_is_not_modified(hub, push_export, existing_repository, reason):
    hub.repositories["team/sums"] = existing_repository
    assert reason in push_export().error
    assert (existing_repository.commit_count, hub.blobs) == (0, {})


def test_push_errors_redact_token(hub, push_export, completed_export, settings, caplog):
    assert "refused the token" in push_export(token="hf_wrong").error
    hub.rejects_commits = True
    assert "Cannot commit for Bearer …" in push_export().error
    assert TOKEN.encode() not in dump_persisted_data(settings.MATHVET_HOME) + caplog.text.encode()
    assert list_files(settings.MATHVET_HOME) == [f"files/{completed_export.file}"]


@pytest.mark.parametrize("overrides", [{"token": f"{TOKEN}\nmore"}, {"repository": TOKEN}])
def test_validation_error_does_not_echo_token(hub, completed_export, admin, make_api_client, overrides):
    response = make_api_client(admin).post(
        f"/api/v1/exports/{completed_export.pk}/push/", {"repository": "team/sums"} | overrides
    )
    assert response.status_code == 400
    assert TOKEN not in response.text
