import pytest
from django.test import Client

from mathvet.accounts.actions import add_user, create_invitation, create_password_link, update_user
from mathvet.errors import UserError
from mathvet.models import User

pytestmark = pytest.mark.django_db

PASSWORD = "a long pass phrase"


def sign_in(name, password):
    return Client().post("/sign-in/", {"username": name, "password": password}).status_code


def test_invitation_creates_one_account_with_its_role():
    link = create_invitation("reviewer", by=None)
    assert "too short" in Client().post(link, {"username": "reviewer-1", "new_password": "x"}).text
    assert Client().post(link, {"username": "reviewer-1", "new_password": PASSWORD}).status_code == 302
    assert Client().post(link, {"username": "reviewer-2", "new_password": PASSWORD}).status_code == 404
    assert list(User.objects.values_list("username", "role")) == [("reviewer-1", "reviewer")]


def test_failed_logins_lock_only_that_username_until_password_reset():
    locked_user = add_user("annotator-1", "annotator", password=PASSWORD)
    add_user("annotator-2", "annotator", password=PASSWORD)
    assert [sign_in("annotator-1", "guess") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert (sign_in("annotator-1", PASSWORD), sign_in("annotator-2", PASSWORD)) == (429, 302)
    Client().post(create_password_link(locked_user, by=None), {"new_password": "another pass phrase"})
    assert sign_in("annotator-1", "another pass phrase") == 302


def test_deactivation_revokes_sessions_and_tokens(admin, reviewer, make_client, make_api_client):
    client, api = make_client(reviewer), make_api_client(reviewer)
    update_user(reviewer, by=admin, is_active=False)
    assert (client.get("/").status_code, api.get("/api/v1/batches/").status_code) == (302, 401)


def test_usernames_are_unique_case_insensitively(reviewer):
    with pytest.raises(UserError, match="taken"):
        add_user("Reviewer", "annotator")


def test_content_security_policy_blocks_inline_and_cross_origin_scripts():
    policy = Client().get("/sign-in/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'self';")
    assert "unsafe" not in policy
