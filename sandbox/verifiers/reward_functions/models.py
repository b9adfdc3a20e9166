from functools import cached_property

import msgspec
from django.db import models

from annotator.batches.models import Batch
from annotator.flags.registry import Producer, register_producer
from annotator.items.models import Item
from mathvet.db.frozen import VerbatimTextField
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.reward_functions.scoring import FINDINGS, REWARD_AUDIT_VERSION, Call, RewardCode

FLAG_CODES = {finding: f"reward_{finding}" for finding in FINDINGS}
REWARD_AUDIT = register_producer(Producer("reward_audit", REWARD_AUDIT_VERSION, tuple(FLAG_CODES.values())))


class RewardFunction(models.Model):
    """The reward function of a batch. It is immutable: another file or option replaces it, with all its results."""

    batch = models.OneToOneField(Batch, models.CASCADE, related_name="+")
    filename = VerbatimTextField()
    source = VerbatimTextField()
    function_name = VerbatimTextField()
    template = VerbatimTextField()
    full_reward = models.FloatField()
    version = models.PositiveSmallIntegerField()  # the REWARD_AUDIT_VERSION that computed its results
    request_digest = models.CharField(max_length=64)  # of the file and the options as given, before detection

    @property
    def code(self) -> RewardCode:
        return RewardCode(self.source, self.function_name, self.template)

    @property
    def out_of_date(self) -> bool:
        return REWARD_AUDIT.is_out_of_date(self.version)


class RewardResult(models.Model):
    """The calls of a function for one item, or for a draft of it. An item's findings are also in the flag table."""

    function = models.ForeignKey(RewardFunction, models.CASCADE, related_name="results", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="reward_results", db_index=False)
    draft_digest = models.CharField(max_length=64, default="")  # empty for the item's own text
    # Equivalent spellings, counted only if the reference earns the full reward.
    equivalent_count = models.PositiveSmallIntegerField()
    rejected_count = models.PositiveSmallIntegerField()
    calls_json = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "draft_digest"], name="one_reward_result_per_text")]
        indexes = [models.Index(fields=["function"], name="reward_results_by_function")]

    @classmethod
    def from_calls(cls, function: RewardFunction, item_id: int, calls: list[Call]) -> RewardResult:
        full_reward = function.full_reward
        equivalents = [call for call in calls if call.kind == "equivalent"] if calls[0].earns(full_reward) else []
        result = cls(
            function=function,
            item_id=item_id,
            equivalent_count=len(equivalents),
            rejected_count=sum(not call.earns(full_reward) for call in equivalents),
            calls_json=msgspec.json.encode(calls).decode(),
        )
        result.calls = calls
        return result

    @cached_property
    def calls(self) -> list[Call]:
        return msgspec.json.decode(self.calls_json, type=list[Call])

    @property
    def call_by_finding(self) -> dict[Finding, Call]:
        """The first call that shows each finding."""
        calls = {call.get_finding(self.function.full_reward): call for call in reversed(self.calls)}
        return {finding: calls[finding] for finding in FINDINGS if finding in calls}

    @property
    def findings(self) -> list[Finding]:
        return list(self.call_by_finding)

    @property
    def rejected_equivalents(self) -> list[Call]:
        calls = self.calls if self.rejected_count else []
        return [call for call in calls if call.kind == "equivalent" and not call.earns(self.function.full_reward)]
