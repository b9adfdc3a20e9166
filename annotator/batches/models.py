from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.lookups import LessThan
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from annotator.taxonomy import SIDE_SETTINGS
from mathvet.accounts.models import User
from mathvet.db.frozen import VerbatimTextField

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

    from annotator.items.models import Item

MAX_RATERS = 25


def _build_integer_field(
    name: StrOrPromise, default: int, min_value: int, max_value: int, help_text: StrOrPromise = ""
) -> models.IntegerField:
    validators = [MinValueValidator(min_value), MaxValueValidator(max_value)]
    return models.IntegerField(name, default=default, validators=validators, help_text=help_text)


class Batch(models.Model):
    class State(models.TextChoices):
        ACTIVE = "active", _("Active")
        PAUSED = "paused", _("Paused")
        ARCHIVED = "archived", _("Archived")

    name = models.CharField(
        _("name"),
        max_length=80,
        unique=True,
        validators=[
            RegexValidator(
                r"\A(?![. ])[^/\\\x00-\x1f\x7f]+(?<! )\Z",
                _("A name cannot hold a slash, start with a dot, or start or end with a space."),
            )
        ],
    )
    created_at = models.DateTimeField(auto_now_add=True)
    # Only items with row < size are visible. An import inserts rows beyond it, then increases it atomically.
    size = models.PositiveIntegerField(default=0, editable=False)
    simulated = models.BooleanField(default=False, editable=False)
    guidelines = VerbatimTextField(_("guidelines"), blank=True, default="")

    state = models.CharField(
        _("state"),
        max_length=10,
        choices=State,
        default=State.ACTIVE,
        help_text=_("A paused batch serves no new items. An archived one can only be read and exported."),
    )
    members_only = models.BooleanField(
        _("members only"), default=False, help_text=_("Only the people named as members, and admins, see the batch.")
    )
    raters = _build_integer_field(
        _("votes per item"),
        3,
        1,
        MAX_RATERS,
        _("Raising it withdraws the verdicts that came from votes, until those items have more."),
    )
    require_step = models.BooleanField(
        _("require the first wrong step"), default=False, help_text=_("Votes must then agree on the step too.")
    )
    require_note = models.BooleanField(_("require a note with every error"), default=False)
    lease_minutes = _build_integer_field(
        _("minutes to hold an item"), 30, 1, 24 * 60, _("After that it may be served to someone else.")
    )
    show_evidence = models.BooleanField(
        _("show evidence to annotators"), default=False, help_text=_("Reviewers always see it.")
    )
    suspects_first = models.BooleanField(
        _("serve suspects first"),
        default=False,
        help_text=_("Items that evidence or a model flagged. The defect rate cannot be estimated early then."),
    )
    self_review = models.BooleanField(
        _("allow reviewing one's own votes and fixes"), default=False, help_text=_("For very small teams.")
    )

    escalate_to = _build_integer_field(
        _("most votes on a dispute"),
        0,
        0,
        MAX_RATERS,
        _("Ask for more blind votes, one at a time, until as many agree as an item needs. 0 turns this off."),
    )
    spot_check_percent = _build_integer_field(
        _("spot checks (%)"), 0, 0, 100, _("The share of unanimous items that go to review all the same.")
    )
    skip_limit = _build_integer_field(_("skips before review"), 3, 1, 100)

    qualification_size = _build_integer_field(
        _("qualification items"), 0, 0, 500, _("Gold items that each annotator must pass first. 0 turns this off.")
    )
    check_percent = _build_integer_field(
        _("hidden checks (%)"), 0, 0, 50, _("The share of served items that are gold. They look like any other.")
    )
    pass_mark = _build_integer_field(_("pass mark (%)"), 70, 1, 100, _("For the qualification and the hidden checks."))
    checks_before_pause = _build_integer_field(
        _("checks before a pause"), 10, 1, 500, _("Nobody is paused on fewer hidden checks than this.")
    )

    class Meta:
        verbose_name = _("batch")
        verbose_name_plural = _("batches")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("batch", args=[self.name])

    def clean(self) -> None:
        if 0 < self.escalate_to <= self.raters:
            raise ValidationError({"escalate_to": _("This must be 0, or more than the votes per item.")})

    @property
    def items(self) -> models.QuerySet[Item]:
        """Every version of every item, gold ones too."""
        # "+ 0" makes the bound unusable for an index. SQLite would otherwise prefer a range scan of all rows.
        return self.item_set.filter(LessThan(models.F("row") + 0, self.size))

    @property
    def originals(self) -> models.QuerySet[Item]:
        """The items as they were imported."""
        return self.items.filter(version=0)

    @cached_property
    def has_tasks(self) -> bool:
        """Cached, because a page's tabs, filters and export formats all depend on it."""
        return self.task_set.exists()

    def get_items_by_rows(self, rows: Iterable[int]) -> models.QuerySet[Item]:
        """Return all versions of `rows`. Filtering `items`, or omitting the ordering, makes SQLite scan the batch."""
        return self.item_set.filter(row__in=[row for row in rows if row < self.size]).order_by("row")


for setting in SIDE_SETTINGS.values():
    models.BooleanField(_(setting.title), default=False).contribute_to_class(Batch, setting.name)


class Member(models.Model):
    """One user's status in one batch. If no row exists, the field defaults apply."""

    class Qualification(models.TextChoices):
        PENDING = "pending", _("Not yet")
        PASSED = "passed", _("Passed")
        FAILED = "failed", _("Failed")

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    named = models.BooleanField(default=False)
    qualification = models.CharField(max_length=10, choices=Qualification, default=Qualification.PENDING)
    paused = models.BooleanField(default=False)
    set_aside = models.BooleanField(default=False)
    # Votes on hidden checks, and qualification votes, that were cast before these times are not scored.
    checks_reset_at = models.DateTimeField(null=True)
    qualification_reset_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "user"], name="one_membership")]
