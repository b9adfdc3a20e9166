from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path
from django.views.i18n import set_language

from mathvet.accounts import api, user_views, views

urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="mathvet/accounts/sign_in.html"), name="sign-in"),
    path("sign-out/", login_not_required(LogoutView.as_view()), name="sign-out"),
    path("language/", login_not_required(set_language), name="language"),
    path("join/<str:secret>/", views.accept_invitation, name="join"),
    path("account/", views.edit_account, name="account"),
    path("account/tokens/", views.create_token, name="token-new"),
    path("account/tokens/<int:token_id>/revoke/", views.revoke_token, name="token-revoke"),
    path("people/", user_views.list_users, name="people"),
    path("people/invitations/", user_views.create_invitation, name="invite"),
    path("people/invitations/<int:invitation_id>/withdraw/", user_views.revoke_invitation, name="invitation-withdraw"),
    path("people/<int:user_id>/", user_views.update_user, name="person-change"),
    path("people/<int:user_id>/password-link/", user_views.create_password_link, name="password-link"),
    path("api/v1/me/", api.get_current_user, name="api-me"),
    path("api/v1/people/", api.list_users, name="api-people"),
    path("api/v1/people/<int:user_id>/", api.update_user, name="api-person"),
    path("api/v1/people/<int:user_id>/password-link/", api.create_password_link, name="api-password-link"),
    path("api/v1/invitations/", api.create_invitation, name="api-invite"),
]
