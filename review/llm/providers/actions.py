from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from django.views.decorators.debug import sensitive_variables

from mathvet.accounts.models import User
from mathvet.errors import ConflictError, NotFoundError
from mathvet.history.models import Topic, record_event
from mathvet.revisions import Revision, check_revision, describe_differences
from mathvet.web.forms import validate_model
from review.llm.providers.models import Provider

PROVIDER_FIELDS = [field.name for field in Provider._meta.fields if field.name != "id"]


def get_provider(name: str = "") -> Provider:
    """Return the provider called `name`, or the only provider if `name` is empty."""
    providers = {provider.name: provider for provider in Provider.objects.order_by("name")}
    if not providers:
        raise NotFoundError(
            _("No model endpoint is set up. An admin adds one under Endpoints, or with `mathvet endpoint`.")
        )
    if not name and len(providers) == 1:
        [name] = providers
    if name not in providers:
        raise NotFoundError(_("Name one of these endpoints: %(names)s.") % {"names": ", ".join(providers)})
    _check_key_readable(providers[name])
    return providers[name]


def _check_key_readable(provider: Provider) -> None:
    if provider.is_key_unreadable:
        message = _(
            "The key of the endpoint “%(name)s” was encrypted with another secret key. An admin enters it again under "
            "Endpoints, or in MATHVET_ENDPOINT_KEY for `mathvet endpoint`. Every machine needs the same secret key."
        )
        raise ConflictError(message % {"name": provider.name})


@sensitive_variables()
@transaction.atomic
def save_provider(
    name: str, *, by: User | None, key: str = "", revision: Revision | None = None, **settings: Any
) -> Provider:
    """Create or update the provider called `name`.

    The stored key is cleared when the URL changes, so that it is never sent to another host.
    """
    provider = Provider.objects.select_for_update().filter(name=name).first()
    if provider is None:
        check_revision(revision, "", _("Someone deleted this endpoint meanwhile."))
        provider = Provider(name=name)
    elif (differences := describe_differences(provider, settings)) or key not in ("", provider.key):
        message = _("Someone changed this endpoint meanwhile.")
        check_revision(revision, provider.revision, f"{message} {differences}".strip(), provider.public_settings)
    old_settings, old_key = provider.public_settings if provider.pk else {}, provider.key
    provider.key = key or (provider.key if settings.get("url", provider.url) == provider.url else "")
    _check_key_readable(provider)
    for field_name, value in settings.items():
        setattr(provider, field_name, value)
    validate_model(provider)
    provider.save()
    previous = {field: value for field, value in old_settings.items() if value != getattr(provider, field)}
    details = {field: getattr(provider, field) for field in ("name", "url", "model", *previous)}
    if old_settings and provider.key != old_key:
        details["key_changed"] = True
    record_event(by, Topic.MODEL, gettext_noop("Saved a model endpoint"), **details, previous=previous)
    return provider


@transaction.atomic
def delete_provider(provider_id: int, *, by: User) -> None:
    provider = Provider.objects.filter(pk=provider_id).first()
    if provider is None:
        raise NotFoundError(_("There is no such endpoint."))
    record_event(by, Topic.MODEL, gettext_noop("Deleted a model endpoint"), name=provider.name)
    provider.delete()
