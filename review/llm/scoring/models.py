from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotator.batches.models import Batch
from annotator.flags.registry import Producer, register_producer
from mathvet.db.frozen import VerbatimTextField
from mathvet.jobs.models import Job
from review.llm.scoring.scoring_views import SCORING_VIEWS, get_prediction_symbols
from review.reports.agreement.six_views import AgreementView

NO_PREDICTION = "."
MAX_MODEL_NAME_LENGTH = 200
PREDICTED_ERROR = "predicted_error"
PREDICTIONS = register_producer(Producer("predictions", version=1, flag_codes=(PREDICTED_ERROR,), marks_suspects=True))


class Run(models.Model):
    """One model's predictions for one task on a batch, from a file or from a provider. They never count as votes."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="model_runs")
    task_name = models.CharField(max_length=20)
    model_name = models.CharField(max_length=MAX_MODEL_NAME_LENGTH)
    # One character per row of the batch, so that the leaderboard reads one value per model at any batch size.
    marks = models.TextField(default="")
    listed = models.BooleanField(default=False)  # false until a run from a file is completely stored
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # the latest job
    updated_at = models.DateTimeField(default=timezone.now)

    # Set only for a judge's run.
    prompt = VerbatimTextField(default="")
    asked_model = models.CharField(max_length=MAX_MODEL_NAME_LENGTH, default="")
    temperature = models.FloatField(null=True)
    tokens_in = models.BigIntegerField(default=0)
    tokens_out = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["batch", "task_name", "model_name"], condition=models.Q(listed=True), name="one_run_per_model"
            )
        ]

    def get_absolute_url(self) -> str:
        return reverse("model-run", args=[self.batch.name, self.pk])

    @property
    def task(self) -> AgreementView:
        return SCORING_VIEWS[self.task_name]

    def get_label(self, row: int) -> str | None:
        symbols = get_prediction_symbols(self.task)
        return next((label for label, symbol in symbols.items() if symbol == self.marks[row : row + 1]), None)

    def has_prediction(self, row: int) -> bool:
        return self.marks[row : row + 1] not in ("", NO_PREDICTION)

    def list_rows_with_label(self, label: str) -> list[int]:
        label_symbol = get_prediction_symbols(self.task).get(label)
        return [row for row, symbol in enumerate(self.marks) if symbol == label_symbol]

    def set_predictions(self, labels: dict[int, str]) -> None:
        """Set the predictions from `labels`, which maps row to label. Does not save."""
        marks = bytearray(self.marks.ljust(max(labels, default=-1) + 1, NO_PREDICTION), "ascii")
        symbols = get_prediction_symbols(self.task)
        for row, label in labels.items():
            marks[row] = ord(symbols[label])
        self.marks = marks.decode()


class Reply(models.Model):
    """The model output that a prediction was parsed from: its reply or its score."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="replies", db_index=False)
    row = models.PositiveIntegerField()
    text = VerbatimTextField()
    cut_off_at = models.PositiveIntegerField(null=True)  # the token limit at which it was truncated

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "row"], name="one_reply_per_row")]
        indexes = [
            models.Index(
                fields=["run", "cut_off_at"], condition=models.Q(cut_off_at__isnull=False), name="replies_cut_off"
            )
        ]
