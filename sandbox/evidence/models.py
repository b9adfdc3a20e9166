import hashlib
from dataclasses import replace

import msgspec
from django.db import models
from django.utils import timezone

from annotator.batches.models import Batch
from annotator.flags.registry import Producer, register_producer
from annotator.items.models import Item
from sandbox.evidence.results import EVIDENCE_VERSION, Evidence, Flag

EVIDENCE = register_producer(
    Producer("evidence", EVIDENCE_VERSION, tuple(map(str, Flag)), marks_suspects=True, contradicts_answer=True)
)


def compute_answer_digest(answer: str | None, reference_answer: str | None) -> str:
    text = f"{len(answer or '')} {answer or ''}{reference_answer or ''}"
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


class StoredEvidence(models.Model):
    """The evidence for one answer and reference answer, found by their digest."""

    result = models.TextField()  # JSON
    version = models.PositiveSmallIntegerField()  # the EVIDENCE_VERSION that computed `result`
    gathered_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    @property
    def evidence(self) -> Evidence:
        return replace(msgspec.json.decode(self.result, type=Evidence), version=self.version)

    @evidence.setter
    def evidence(self, evidence: Evidence) -> None:
        self.result, self.version = msgspec.json.encode(evidence).decode(), evidence.version


class DraftEvidence(StoredEvidence):
    """Evidence for text that is not saved in an item. It has no batch to be deleted with, so it expires."""

    digest = models.CharField(max_length=64, primary_key=True)

    class Meta:
        indexes = [models.Index(fields=["gathered_at"], name="draft_evidence_by_age")]


class ItemEvidence(StoredEvidence):
    """The evidence for an item. Its flags are in the flag table."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="evidence")
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="+", db_index=False)
    digest = models.CharField(max_length=64)

    class Meta:
        indexes = [
            models.Index(fields=["digest"], name="item_evidence_by_digest"),
            models.Index(fields=["batch", "version", "item"], name="item_evidence_by_version"),
        ]
