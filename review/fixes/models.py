from functools import cached_property
from typing import NamedTuple

from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch
from annotator.items.models import Content, Item
from mathvet.accounts.models import User
from mathvet.db.frozen import VerbatimJSONField, VerbatimTextField
from mathvet.jobs.models import Job
from sandbox.bundles import Files
from sandbox.verifiers.tasks.models import Bundle


class ItemText(NamedTuple):
    """An item's text fields. A missing field is the empty string."""

    question: str
    answer: str
    reference_answer: str

    @classmethod
    def from_content(cls, content: Content) -> ItemText:
        return cls(content.question, content.answer or "", content.reference_answer or "")


class Fix(models.Model):
    """A proposal on one version of an item: new text, new files for its task, both, or to drop it."""

    class State(models.TextChoices):
        DRAFT = "draft", _("Draft")
        PROPOSED = "proposed", _("Proposed")
        SENT_BACK = "sent_back", _("Sent back")
        ACCEPTED = "accepted", _("Accepted")
        REVERTED = "reverted", _("Reverted")
        STALE = "stale", _("Out of date")  # its base version was fixed, dropped or reverted in the meantime
        DISCARDED = "discarded", _("Discarded")

    ACTIVE_STATES = (State.DRAFT, State.PROPOSED, State.SENT_BACK)

    item = models.ForeignKey(Item, models.CASCADE, related_name="fixes")
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="fixes", db_index=False)
    # Null for a fix from a model or a bulk repair that no user has edited.
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="fixes", db_index=False)
    model_name = models.CharField(max_length=200, default="")
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    # Incremented on each edit. Saving and accepting pass the revision that the user saw (optimistic locking).
    revision = models.PositiveIntegerField(default=0)
    # The editor's id for the request that made `revision`, by which it recognizes a save whose response was lost.
    last_save_id = models.CharField(max_length=32, default="")
    note = VerbatimTextField(default="")  # what was changed, or why the item is dropped
    drops = models.BooleanField(default=False)

    # Null if the field is unchanged.
    question = VerbatimTextField(null=True)
    answer = VerbatimTextField(null=True)
    reference_answer = VerbatimTextField(null=True)

    # Null if the task is unchanged. Edits are packed into `bundle` only for probing, not on every keystroke.
    base_bundle = models.ForeignKey(Bundle, models.PROTECT, null=True, related_name="+")
    file_changes = VerbatimJSONField(default=dict)  # each path's new text, or null if it is deleted
    bundle = models.ForeignKey(Bundle, models.PROTECT, null=True, related_name="+")

    checking = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # the latest check job
    result = models.OneToOneField(Item, models.CASCADE, null=True, related_name="made_by")  # the version that it added
    reviewer = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["state", "batch", "updated_at"], name="fixes_by_state"),
            models.Index(fields=["author", "state", "batch"], name="fixes_by_author"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("fix", args=[self.pk])

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE_STATES

    @property
    def original_text(self) -> ItemText:
        return ItemText.from_content(self.item.content)

    @property
    def fixed_text(self) -> ItemText:
        return self.original_text._replace(
            **{field_name: getattr(self, field_name) for field_name in self.changed_fields}
        )

    @property
    def changed_fields(self) -> list[str]:
        return [field_name for field_name in ItemText._fields if getattr(self, field_name) is not None]

    @property
    def changes_task(self) -> bool:
        return self.base_bundle_id is not None

    @property
    def attribution(self) -> str:
        """The author's name, the model's name, both, or "MathVet" for a bulk repair."""
        names = [self.author.username if self.author else "", self.model_name]
        return " · ".join(filter(None, names)) or "MathVet"

    @property
    def is_bulk_repair(self) -> bool:
        return self.author_id is None and not self.model_name and self.changes_task and not self.changed_fields

    @property
    def is_empty(self) -> bool:
        return not (self.drops or self.changed_fields or self.changes_task)

    @property
    def is_unedited(self) -> bool:
        """Whether this draft only reserves the item. No list shows it."""
        return self.state == self.State.DRAFT and self.revision == 0 and self.author_id is not None

    @cached_property
    def files(self) -> Files:
        """The task files with this fix applied; empty if the fix does not change the task."""
        if self.bundle:
            return self.bundle.files
        base_files = self.base_bundle.files if self.base_bundle else {}
        changed_files = {name: text for name, text in self.file_changes.items() if text is not None}
        return {name: data for name, data in base_files.items() if name not in self.file_changes} | {
            name: text.encode(errors="surrogateescape") for name, text in changed_files.items()
        }


UNEDITED_DRAFT = models.Q(
    state__in=[Fix.State.DRAFT, Fix.State.STALE], revision=0, author__isnull=False, comments__isnull=True
)


class Comment(models.Model):
    """One entry in a fix's thread: text, a state transition, or both."""

    fix = models.ForeignKey(Fix, models.CASCADE, related_name="comments")
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    state = models.CharField(max_length=10, choices=Fix.State, default="")  # the fix's new state, if any
    text = VerbatimTextField(default="")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
