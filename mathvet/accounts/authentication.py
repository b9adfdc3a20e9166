from django.utils.translation import gettext as _
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from mathvet.accounts.models import User, hash_secret

# Plain SQL because it runs on every call, and building it with the ORM costs more than running it.
_TOKEN_USER_SQL = (
    "SELECT u.* FROM mathvet_user u JOIN mathvet_token t ON t.user_id = u.id WHERE t.digest = %s AND u.is_active"
)


class HashedTokenAuthentication(TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        for user in list(User.objects.raw(_TOKEN_USER_SQL, [hash_secret(key)])):
            return user, None
        raise AuthenticationFailed(_("This token is not valid. Make a new one on your account page."))
