"""Each editing action outside labelling refuses a stale revision, and keeps what was typed."""

import pytest
from playwright.sync_api import expect

from annotator.batch_settings.actions import get_settings, update_batch
from annotator.guidelines.actions import save_guidelines
from mathvet.accounts.actions import update_user
from review.llm.providers.actions import save_provider
from review.models import Provider
from tests.factories import make_batch

PROVIDER = {"name": "local", "url": "http://127.0.0.1:9/v1", "model": "tiny"}


def get_revision(api, path, **match):
    data = api.get(f"/api/v1/{path}").json()
    return next(entry for entry in (data if match else [data]) if match.items() <= entry.items())["revision"]


@pytest.mark.parametrize(
    ("read_path", "match", "method", "write_path", "field", "values"),
    [
        ("batches/", {"name": "sums"}, "patch", "batches/sums/settings/", "state", ("archived", "active")),
        ("batches/", {"name": "sums"}, "patch", "batches/sums/settings/", "members", (["reviewer"], [])),
        ("batches/sums/guidelines/", {}, "put", "batches/sums/guidelines/", "text", ("theirs", "mine")),
        ("people/", {"username": "reviewer"}, "patch", "people/{reviewer}/", "role", ("annotator", "admin")),
        ("endpoints/", {"name": "local"}, "post", "endpoints/", "model", ("theirs", "mine")),
    ],
)
def test_api_refuses_stale_revision(
    admin, reviewer, make_api_client, read_path, match, method, write_path, field, values
):
    make_batch(1)
    save_provider(by=admin, **PROVIDER)
    api = make_api_client(admin)

    def send_value(value, **revision):
        body = (PROVIDER if method == "post" else {}) | {field: value} | revision
        return getattr(api, method)(f"/api/v1/{write_path.format(reviewer=reviewer.pk)}", body)

    revision = get_revision(api, read_path, **match)
    assert [send_value(values[0], revision=revision).status_code for _ in range(2)] == [200, 200]
    conflict = send_value(values[1], revision=revision)
    assert (conflict.status_code, conflict.data["current"][field]) == (409, values[0])
    assert conflict.data["revision"] == get_revision(api, read_path, **match)
    assert send_value(values[1], revision=conflict.data["revision"]).status_code == 200
    assert send_value(values[0]).status_code == 200


def test_stale_settings_page_merges_both_changes(site, admin, annotators):
    batch = make_batch(1)
    page = site.open_page(admin, "/batches/sums/settings/")
    update_batch(batch, by=admin, state="archived", members_only=True, members=annotators[:2])
    update_user(annotators[0], by=admin, is_active=False)
    expected = get_settings(type(batch).objects.get()) | {"name": "renamed"}
    page.locator("#id_name").fill("renamed")
    page.get_by_role("button", name="Save settings").click()
    expect(page.get_by_text("Its members are now: annotator-1, annotator-2.")).to_be_visible()
    expect(page.locator("#id_name")).to_have_value("renamed")
    page.get_by_role("button", name="Save settings").click()
    expect(page.get_by_text("The settings are saved.")).to_be_visible()
    batch.refresh_from_db()
    assert get_settings(batch) == expected


def test_stale_htmx_edits_keep_input_and_can_be_sent_again(site, admin, reviewer):
    batch = make_batch(1)
    page = site.open_page(admin, "/batches/sums/guidelines/")
    save_guidelines(batch, "Their rule.", by=reviewer)
    page.locator("textarea").fill("My rule.")
    expect(page.locator("#preview")).to_contain_text("My rule.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#problem")).to_contain_text("Yours would remove: “Their rule.”")
    with page.expect_navigation():
        page.get_by_role("button", name="Send mine anyway").click()
    batch.refresh_from_db()
    assert batch.guidelines == "My rule."

    page = site.open_page(admin, "/people/")
    update_user(reviewer, by=admin, role="annotator")
    page.get_by_label("The role of reviewer").select_option("Admin")
    page.get_by_role("button", name="Change the role").click()
    expect(page.locator("#problem")).to_contain_text("Current values – role: Annotator.")
    with page.expect_response(f"**/people/{reviewer.pk}/"):
        page.get_by_role("button", name="Send mine anyway").click()
    reviewer.refresh_from_db()
    assert reviewer.role == "admin"


def test_stale_endpoint_form_does_not_recreate_deleted_endpoint(admin, make_api_client):
    revision = save_provider(by=admin, **PROVIDER).revision
    Provider.objects.all().delete()
    response = make_api_client(admin).post("/api/v1/endpoints/", PROVIDER | {"revision": revision})
    assert (response.status_code, Provider.objects.exists()) == (409, False)


def test_django_admin_refuses_stale_forms(site, admin, reviewer):
    batch = make_batch(1)
    batch_page = site.open_page(admin, f"/admin/annotator/batch/{batch.pk}/change/")
    user_page = site.open_page(admin, f"/admin/mathvet/user/{reviewer.pk}/change/")
    update_batch(batch, by=admin, state="archived")
    update_user(reviewer, by=admin, is_active=False)
    for page, difference in ((batch_page, "state: Archived"), (user_page, "active: no")):
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.get_by_text(difference)).to_be_visible()
    batch_page.get_by_role("button", name="Send mine anyway").click()
    expect(batch_page.get_by_text("was changed successfully")).to_be_visible()
    batch.refresh_from_db()
    reviewer.refresh_from_db()
    assert (batch.state, reviewer.is_active) == ("active", False)


def test_unreadable_endpoint_key_is_asked_for_again(admin, make_client, make_api_client, settings):
    make_batch(1)
    settings.SECRET_KEY, site_key = "an earlier secret key", settings.SECRET_KEY
    save_provider(by=admin, key="sk-first", **PROVIDER)
    settings.SECRET_KEY = site_key
    client, api = make_client(admin), make_api_client(admin)
    assert "key again" in client.get("/endpoints/").text
    assert "enters it again" in api.post("/api/v1/batches/sums/judge/", {"task": "answer_detection"}).data["detail"]
    assert api.post("/api/v1/endpoints/", PROVIDER).status_code == 409
    assert api.post("/api/v1/endpoints/", PROVIDER | {"key": "sk-second"}).data[0]["is_key_unreadable"] is False
    assert Provider.objects.get().key == "sk-second"
