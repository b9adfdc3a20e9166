"""Matches the rater names in a file to accounts. Names that differ never share an account."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from itertools import count
from typing import NamedTuple

from django.db import transaction
from django.db.models import ProtectedError

from annotator.importing.models import ExternalRater, Import
from annotator.labelling.models import Vote
from mathvet.accounts.actions import add_user
from mathvet.accounts.models import User
from mathvet.roles import Role

MAX_RATER_NAME_LENGTH = 150


class RaterMatch(NamedTuple):
    username: str
    user_id: int | None  # None if the account is yet to be created


def match_raters(names: Collection[str], *, only_external: bool = False) -> dict[str, RaterMatch]:
    """Return the account for each of `names`. In order of priority, it is the one that an import created for that name,
    the one with that username or pseudonym, the one with that username in another case, or a new one. With
    `only_external`, it is the first of these or a new one.
    """
    users = list(User.objects.all())
    user_by_id = {user.pk: user for user in users}
    external_users = {rater.name: user_by_id[rater.user_id] for rater in ExternalRater.objects.all()}
    reserved_ids = {user.pk for user in external_users.values() if not user.is_active}
    free_users = [user for user in users if user.pk not in reserved_ids]
    lookups: list[tuple[dict[str, User], Callable[[str], str]]] = [
        (external_users, str),
        ({user.username: user for user in free_users}, str),
        ({user.pseudonym: user for user in users}, str),
        ({user.username.lower(): user for user in free_users}, str.lower),
        # Accounts that were created for a rater before the raters' names were recorded.
        (
            {user.username: user for user in free_users if not (user.is_active or user.has_usable_password())},
            _to_username,
        ),
    ]
    matches: dict[str, RaterMatch] = {}
    matched_ids: set[int] = set()
    for user_by_key, get_key in lookups[:1] if only_external else lookups:
        for name in names:
            if name not in matches and (user := user_by_key.get(get_key(name))) and user.pk not in matched_ids:
                matches[name] = RaterMatch(user.username, user.pk)
                matched_ids.add(user.pk)
    taken_names = {user.username.lower() for user in users}
    for name in names:
        if name not in matches:
            stem = _to_username(name)[: MAX_RATER_NAME_LENGTH - 10]
            candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
            username = next(candidate for candidate in candidates if candidate.lower() not in taken_names)
            taken_names.add(username.lower())
            matches[name] = RaterMatch(username, None)
    return {name: matches[name] for name in names}


def _to_username(name: str) -> str:
    return re.sub(r"[^\w.@+-]+", "-", unicodedata.normalize("NFKC", name))


@transaction.atomic
def create_rater_account(run: Import, name: str, username: str, **fields: object) -> int:
    """Create an account for the rater `name` that cannot sign in, with the values of `fields`. Return its id."""
    user = add_user(username, Role.ANNOTATOR, by=run.created_by)
    User.objects.filter(pk=user.pk).update(is_active=False, **fields)
    ExternalRater.objects.create(name=name, user=user, run=run)
    return user.pk


def delete_unused_rater_accounts(run: Import) -> None:
    """Delete the accounts that `run` created, except those that were activated or that other data refers to."""
    user_ids = ExternalRater.objects.filter(run=run, user__is_active=False).values_list("user", flat=True)
    if unused_ids := set(user_ids) - _list_voter_ids(user_ids):
        with contextlib.suppress(ProtectedError), transaction.atomic():
            User.objects.filter(pk__in=unused_ids).delete()


def transfer_rater_accounts(replaced_import: Import, run: Import) -> None:
    """Make `run` the creator of the accounts of `replaced_import`, so that undoing `run` deletes them."""
    ExternalRater.objects.filter(run=replaced_import).update(run=run)


def _list_voter_ids(user_ids: Iterable[int]) -> set[int]:
    return set(Vote.objects.filter(annotator__in=user_ids).values_list("annotator", flat=True).distinct())
