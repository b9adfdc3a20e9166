from dataclasses import asdict
from functools import cached_property
from typing import NamedTuple

from django.db import models
from django.db.models import F
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch
from annotator.flags.registry import Producer, register_producer
from annotator.items.models import Item
from mathvet.db.frozen import VerbatimJSONField, VerbatimTextField
from sandbox.bundles import Files, compute_digest, unpack_bundle
from sandbox.verifiers.probing.analysis import AUDIT_VERSION, AuditResult
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.probing.probes import Probe, ProbeKind

AUDIT = register_producer(Producer("audit", AUDIT_VERSION, tuple(map(str, Finding)), applies_to_row=True))

PROBED_STATES = ("sound", "faulty", "untested")  # the values of Task.State for which the verifier was run


class Bundle(models.Model):
    """A task's immutable gzip tar, stored byte for byte and keyed by its SHA-256."""

    digest = models.CharField(max_length=64, primary_key=True)
    stored_at = models.DateTimeField(default=timezone.now)  # updated each time it is stored
    data = models.BinaryField()

    @classmethod
    def from_bytes(cls, data: bytes) -> Bundle:
        return cls(digest=compute_digest(data), data=data)

    @cached_property
    def files(self) -> Files:
        return unpack_bundle(bytes(self.data))


class FindingDetail(NamedTuple):
    finding: Finding
    probes: list[Probe]


class Audit(models.Model):
    """The result of auditing one bundle with one runner."""

    bundle = models.ForeignKey(Bundle, models.CASCADE, related_name="audits", db_index=False)
    runner = models.CharField(max_length=20)
    at = models.DateTimeField(default=timezone.now)
    version = models.PositiveSmallIntegerField()  # the AUDIT_VERSION that computed it
    finding_codes = VerbatimJSONField(default=list)  # also in `runs`, which is too large to load for a list
    unsupported = VerbatimTextField(default="")  # why the runner could not run it; never a finding
    untested = VerbatimTextField(default="")  # why it is not sound, although it has no finding
    inferred = models.BooleanField(default=False)  # some probes were inferred from another task, and not run
    runs = VerbatimJSONField()  # the probes, and which of them show each finding

    class Meta:
        constraints = [models.UniqueConstraint(fields=["bundle", "runner"], name="one_audit_per_runner")]

    @classmethod
    def from_result(cls, digest: str, runner: str, result: AuditResult) -> Audit:
        return cls(
            bundle_id=digest,
            runner=runner,
            version=AUDIT.version,
            finding_codes=list(result.probe_kinds_by_finding),
            unsupported=result.unsupported,
            untested=result.untested,
            inferred=any(probe.inferred for probe in result.probes),
            runs={
                "probes": [asdict(probe) for probe in result.probes],
                "shown_by": result.probe_kinds_by_finding,
                "expected_answer": result.expected_answer,
            },
        )

    @property
    def state(self) -> Task.State:
        if self.unsupported:
            return Task.State.UNSUPPORTED
        if self.finding_codes:
            return Task.State.FAULTY
        return Task.State.UNTESTED if self.untested else Task.State.SOUND

    @property
    def expected_answer(self) -> str | None:
        return self.runs.get("expected_answer")

    @property
    def is_sound(self) -> bool:
        return self.state == Task.State.SOUND

    @property
    def findings(self) -> list[Finding]:
        return [finding for finding in Finding if finding in self.finding_codes]

    @property
    def out_of_date(self) -> bool:
        return AUDIT.is_out_of_date(self.version)

    @cached_property
    def probes(self) -> list[Probe]:
        return [Probe(**probe) for probe in self.runs["probes"]]

    @property
    def finding_details(self) -> list[FindingDetail]:
        by_kind = {probe.kind: probe for probe in self.probes}
        return [
            FindingDetail(finding, [by_kind[kind] for kind in self.runs["shown_by"][finding]])
            for finding in self.findings
        ]

    @property
    def finding_probe_kinds(self) -> set[str]:
        """The kinds of probe that show a finding."""
        return {kind for kinds in self.runs["shown_by"].values() for kind in kinds}

    @property
    def has_correct_answer_probe(self) -> bool:
        return any(probe.kind in (ProbeKind.SOLUTION, ProbeKind.AS_WRITTEN) for probe in self.probes)


class TaskQuerySet(models.QuerySet["Task"]):
    def filter_by_batch(self, batch: Batch) -> TaskQuerySet:
        return self.filter(batch=batch, row__lt=batch.size)

    def filter_changed(self) -> TaskQuerySet:
        return self.exclude(current=F("original"))

    def filter_by_finding(self, finding: str) -> TaskQuerySet:
        return self.filter(item__flags__code=finding)

    def filter_out_of_date(self) -> TaskQuerySet:
        return self.filter(audit_version__lt=AUDIT.version)

    def select_audit(self) -> TaskQuerySet:
        return self.select_related("audit").defer("audit__runs")


class Task(models.Model):
    """References the item as imported, and applies to every later version of that row."""

    class State(models.TextChoices):
        UNAUDITED = "unaudited", _("Not audited")
        SOUND = "sound", _("Sound")
        FAULTY = "faulty", _("Faulty")
        UNTESTED = "untested", _("Not tested")
        UNSUPPORTED = "unsupported", _("Unsupported")

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="task")
    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False)
    row = models.PositiveIntegerField()
    path = VerbatimTextField()
    original = models.ForeignKey(Bundle, models.PROTECT, related_name="+")
    current = models.ForeignKey(Bundle, models.PROTECT, related_name="+")

    # The audit of the current bundle. `save_task_audits` copies its state, version and `inferred` here, so that a
    # report reads one index, and its findings to the flag table.
    audit = models.ForeignKey(Audit, models.PROTECT, null=True, related_name="+")
    state = models.CharField(max_length=12, choices=State, default=State.UNAUDITED)
    audit_version = models.PositiveSmallIntegerField(null=True)
    inferred = models.BooleanField(default=False)
    # id of the audit job for which a worker has claimed this task
    claimed_for = models.BigIntegerField(default=0)

    objects = TaskQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["batch", "row"], name="tasks_in_order"),
            models.Index(fields=["batch", "state", "audit_version", "row", "inferred"], name="tasks_by_state"),
        ]

    def __str__(self) -> str:
        return self.path

    def get_absolute_url(self) -> str:
        return reverse("task", args=[self.pk])

    @property
    def findings(self) -> list[Finding]:
        return self.audit.findings if self.audit else []

    @property
    def out_of_date(self) -> bool:
        return self.audit_version is not None and AUDIT.is_out_of_date(self.audit_version)

    @property
    def changed(self) -> bool:
        return self.current_id != self.original_id
