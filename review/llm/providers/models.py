from typing import Any

from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from mathvet.db.frozen import EncryptedTextField, UnreadableSecret, validate_base_url
from mathvet.revisions import compute_revision


def _build_range_validators(minimum: float, maximum: float) -> list:
    return [MinValueValidator(minimum), MaxValueValidator(maximum)]


class Provider(models.Model):
    """A model served by an OpenAI-compatible API. No item is sent off the machine until one is configured."""

    name = models.CharField(_("name"), max_length=80, unique=True)
    url = models.CharField(
        _("address"), max_length=500, validators=[validate_base_url], help_text=_("Such as http://localhost:11434/v1")
    )
    model = models.CharField(_("model"), max_length=200, help_text=_("As the server names it."))
    key = EncryptedTextField(
        _("key"),
        blank=True,
        validators=[
            MaxLengthValidator(2000),
            RegexValidator(r"\A[!-~]*\Z", _("A key has no spaces, and only ASCII characters.")),
        ],
        help_text=_("It is never shown again. Left empty, it stays as it is, unless the address changes."),
    )
    at_once = models.IntegerField(_("concurrency"), default=4, validators=_build_range_validators(1, 256))
    per_minute = models.IntegerField(
        _("requests a minute"), default=0, validators=_build_range_validators(0, 10**6), help_text=_("0 sets no limit.")
    )
    max_tokens = models.IntegerField(
        _("most tokens in a reply"), default=2048, validators=_build_range_validators(1, 10**6)
    )
    timeout = models.IntegerField(
        _("seconds to wait for a reply"), default=300, validators=_build_range_validators(1, 3600)
    )
    temperature = models.FloatField(
        _("temperature"),
        default=0,
        null=True,
        blank=True,
        validators=_build_range_validators(0, 2),
        help_text=_("Leave it empty for a model that takes none."),
    )

    def __str__(self) -> str:
        return self.name

    @property
    def is_key_unreadable(self) -> bool:
        return isinstance(self.key, UnreadableSecret)

    @property
    def public_settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in self._meta.fields if field.name != "key"}

    @property
    def revision(self) -> str:
        # An HMAC, so that a guessed key cannot be tested against the revision.
        key_digest = salted_hmac("mathvet.Provider.revision", self.key, algorithm="sha256").hexdigest()
        return compute_revision([self.public_settings, key_digest])
