import pytest
from playwright.sync_api import expect
from rest_framework.test import APIClient

from mathvet.accounts.actions import create_invitation, create_password_link, set_password, update_user
from mathvet.models import User
from tests.factories import CORRECT, make_batch, make_user, make_vote


def test_invited_user_registers_changes_password_and_manages_tokens(site, admin):
    admin_page = site.open_page(admin, "/people/")
    admin_page.get_by_label("The role to invite to").select_option("Reviewer")
    admin_page.get_by_role("button", name="Make an invitation link").click()
    page = site.open_page(None, admin_page.locator("#secret").input_value())
    page.get_by_label("Name").fill("newcomer")
    page.get_by_label("Password").fill("a phrase of four words")
    page.get_by_role("button", name="Save and sign in").click()
    page.get_by_role("link", name="newcomer").click()
    page.get_by_label("Old password").fill("a phrase of four words")
    for field in page.get_by_label("New password").all():
        field.fill("another five words to keep")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Your password is changed")).to_be_visible()
    assert User.objects.get(username="newcomer").check_password("another five words to keep")

    page.get_by_label("What it is for").fill("nightly export")
    page.get_by_role("button", name="Make a token").click()
    api = APIClient(headers={"Authorization": f"Token {page.locator('#secret').input_value()}"})
    assert api.get("/api/v1/me/").data["role"] == "reviewer"
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("nightly export")).to_have_count(0)
    assert api.get("/api/v1/me/").status_code == 401


def test_deactivation_keeps_votes_and_revokes_access(admin, annotators, make_api_client, make_client):
    user, admin_client = annotators[0], make_client(admin)
    make_vote(make_batch(1).items.get(), user, CORRECT)
    api, client = make_api_client(user), make_client(user)
    admin_client.post(f"/people/{user.pk}/", {"active": "0"})
    assert (api.get("/api/v1/me/").status_code, client.get("/").status_code, user.votes.count()) == (401, 302, 1)
    idle_client = make_client(annotators[1])
    for active in "01":
        admin_client.post(f"/people/{annotators[1].pk}/", {"active": active})
    admin_client.post(f"/people/{user.pk}/", {"active": "1"})
    assert (api.get("/api/v1/me/").status_code, idle_client.get("/").status_code) == (401, 302)
    assert "Changed a person" in admin_client.get(f"/history/?actor={admin.pk}&topic=people").text


def test_last_admin_cannot_be_demoted_and_can_reset_passwords(admin, reviewer, make_api_client, client):
    api = make_api_client(admin)
    assert api.patch(f"/api/v1/people/{admin.pk}/", {"role": "reviewer"}).status_code == 409
    client.post(
        api.post(f"/api/v1/people/{reviewer.pk}/password-link/").data["link"], {"new_password": "plenty of words"}
    )
    reviewer.refresh_from_db()
    assert reviewer.check_password("plenty of words")


def test_an_admin_cannot_deactivate_themselves(admin, make_api_client):
    make_user("other", "admin")
    assert make_api_client(admin).patch(f"/api/v1/people/{admin.pk}/", {"is_active": False}).status_code == 409


@pytest.mark.parametrize("change", [{"is_active": False}, {"role": "reviewer"}])
def test_links_of_former_admin_are_revoked_permanently(admin, reviewer, client, change):
    other = make_user("other", "admin")
    links = [create_invitation("admin", by=other), create_password_link(reviewer, by=other)]
    links.append(create_invitation("admin", by=admin))
    update_user(other, by=admin, **change)
    update_user(other, by=admin, role="admin", is_active=True)
    assert [client.get(link).status_code for link in links] == [404, 404, 200]


def test_password_link_ends_with_deactivation_or_new_password(admin, reviewer, client):
    link = create_password_link(reviewer, by=admin)
    for is_active in (False, True):
        update_user(reviewer, by=admin, is_active=is_active)
    assert client.get(link).status_code == 404
    link = create_password_link(reviewer, by=admin)
    set_password(reviewer, "plenty of words")
    assert client.get(link).status_code == 404
