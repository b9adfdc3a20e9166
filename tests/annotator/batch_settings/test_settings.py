import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.forms.models import model_to_dict

from annotator.batch_settings import actions
from annotator.batch_settings.actions import SETTING_FIELDS, create_batch, delete_batch, update_batch
from annotator.models import Batch
from annotator.team import actions as team_actions
from annotator.team.actions import set_votes_aside
from mathvet.errors import ConflictError, UserError
from mathvet.jobs.actions import cancel_jobs
from mathvet.jobs.runner import run_job
from mathvet.models import Event, Job
from tests.factories import CORRECT, make_batch, make_votes, run_jobs


def build_form_data(batch, **changes):
    return {
        name: value for name, value in (model_to_dict(batch, SETTING_FIELDS) | changes).items() if value is not False
    }


@pytest.mark.parametrize("name", ["", "a/b", "..", " padded", "line\n", "nul\0", "x" * 81])
def test_batch_name_that_is_not_url_safe_is_rejected(db, name):
    with pytest.raises(UserError, match="name"):
        create_batch(name, by=None)


def test_lowering_raters_settles_items_with_enough_votes(annotators):
    batch = make_batch(2)
    voted_item = batch.items.earliest("row")
    make_votes(voted_item, annotators[:2], CORRECT)
    update_batch(batch, by=None, raters=2)
    run_jobs()
    assert list(batch.items.order_by("row").values_list("status", "votes_wanted")) == [("settled", 0), ("open", 2)]
    with pytest.raises(ConflictError, match="no place"):
        update_batch(batch, by=None, raters=1)


def test_settings_page_restricts_batch_to_members(admin, annotators, make_client):
    batch = make_batch()
    response = make_client(admin).post(
        "/batches/sums/settings/", build_form_data(batch, members_only=True, members=[annotators[0].pk])
    )
    assert response.status_code == 302
    assert [make_client(user).get("/batches/sums/label/").status_code for user in annotators] == [200, 404, 404]
    assert Event.objects.filter(topic="settings", actor=admin).count() == 2


def test_django_admin_enforces_batch_and_user_constraints(admin, annotators, make_client):
    batch, client = make_batch(1), make_client(admin)
    make_votes(batch.items.get(), annotators, CORRECT)
    assert client.get(f"/admin/annotator/batch/{batch.pk}/change/").status_code == 200
    assert (
        client.post(f"/admin/annotator/batch/{batch.pk}/change/", build_form_data(batch, raters=2)).status_code == 409
    )
    assert client.post(f"/admin/annotator/batch/{batch.pk}/delete/", {"post": "yes"}).status_code == 403
    assert client.post(f"/admin/mathvet/user/{annotators[0].pk}/delete/", {"post": "yes"}).status_code == 403
    assert client.post(f"/admin/mathvet/user/{admin.pk}/change/", {"role": "annotator"}).status_code == 409
    assert client.post("/admin/mathvet/user/add/", {"username": "reviewer-2", "role": "reviewer"}).status_code == 302
    assert Batch.objects.get().raters == 3


def test_delete_batch_requires_name_and_keeps_only_history(db):
    call_command("demo")
    with pytest.raises(UserError, match="Type"):
        delete_batch(Batch.objects.get(), "Demo", by=None)
    delete_batch(Batch.objects.get(), "demo", by=None)
    connection.check_constraints()
    models = [model for app in ("annotator", "sandbox", "review") for model in apps.get_app_config(app).get_models()]
    assert [model for model in models if model.objects.exists()] == []
    call_command("demo", "--once")
    assert not Batch.objects.exists()


def list_item_states(batch):
    return list(batch.items.order_by("row").values_list("status", "votes_wanted"))


def test_vote_concurrent_with_lowering_raters_becomes_extra(annotators, monkeypatch):
    batch = make_batch(1)
    make_votes(batch.items.get(), annotators, CORRECT)
    # Simulate the check running before the last vote.
    monkeypatch.setattr(actions, "_validate_rater_count", lambda batch: None)
    update_batch(batch, by=None, raters=2)
    run_jobs()
    assert list(batch.votes.order_by("pk").values_list("kind", "seat")) == [("first", 1), ("first", 2), ("extra", None)]
    assert list_item_states(batch) == [("settled", 0)]


def test_partially_applied_settings_are_reported_and_completed_on_resave(admin, annotators, make_client):
    batch, client = make_batch(1), make_client(admin)
    make_votes(batch.items.get(), annotators, CORRECT)
    batch = update_batch(batch, by=admin, raters=5)
    cancel_jobs(Job.objects.all())
    assert "stopped halfway" in client.get("/batches/sums/").text
    client.post("/batches/sums/settings/", build_form_data(batch))
    run_jobs()
    assert list_item_states(batch) == [("open", 2)]
    assert "stopped halfway" not in client.get("/batches/sums/").text


def test_recount_uses_settings_changed_after_it_started(admin, annotators, monkeypatch):
    batch = make_batch(1)
    make_votes(batch.items.get(), annotators, CORRECT)
    set_votes_aside(batch, annotators[0], True, by=admin)
    run_jobs()
    recount_job, original_chunker = set_votes_aside(batch, annotators[0], False, by=admin), team_actions.iter_chunks

    def change_raters_then_chunk(*arguments):
        update_batch(batch, by=admin, raters=5)
        run_jobs()
        return original_chunker(*arguments)

    monkeypatch.setattr(team_actions, "iter_chunks", change_raters_then_chunk)
    run_job(recount_job.pk)
    assert list_item_states(batch) == [("open", 2)]


def test_archived_batch_keeps_verdicts(annotators):
    batch = make_batch(1)
    make_votes(batch.items.get(), annotators, CORRECT)
    update_batch(batch, by=None, state="archived")
    with pytest.raises(ConflictError, match="archived"):
        update_batch(batch, by=None, raters=5)
    assert (Batch.objects.get().raters, list_item_states(batch)) == (3, [("settled", 0)])
