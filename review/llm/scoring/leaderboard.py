"""Ranks the models on one task against the current verdicts."""

from typing import Any, NamedTuple

from django.db.models import Count

from annotator.batches.models import Batch
from review.llm.scoring.metrics import Score, compute_score
from review.llm.scoring.models import Run
from review.llm.scoring.verdicts import RowArray, RowList, VerdictIndex, parse_row_list
from review.reports.agreement.six_views import AgreementView
from review.reports.trends.comparison import MAX_COLUMN_VALUES, FacetValue, get_natural_sort_key


class LeaderboardEntry(NamedTuple):
    run: Run | None  # None for the annotators
    overall: Score
    group_scores: list[Score]  # one for each value of the column


class Leaderboard(NamedTuple):
    verdicts: VerdictIndex
    values: list[str | None]
    models: list[LeaderboardEntry]  # sorted by F1, descending
    annotators: LeaderboardEntry | None


def build_leaderboard(batch: Batch, task: AgreementView, column: str = "") -> Leaderboard:
    verdicts = VerdictIndex(batch, task)
    rows_by_value = _group_rows_by_value(verdicts, column) if column else {}
    row_groups = [verdicts.rows, *rows_by_value.values()]
    entries = []
    for run in batch.model_runs.filter(task_name=task.name, listed=True).select_related("job").order_by("model_name"):
        overall, *group_scores = (
            compute_score(task, confusion) for confusion in verdicts.compute_confusion_matrices(run, row_groups)
        )
        entries.append(LeaderboardEntry(run, overall, group_scores))
    entries.sort(key=lambda entry: -entry.overall.f1.value if entry.overall.f1 else 1)
    overall, *group_scores = (compute_score(task, verdicts.compute_vote_confusion(rows)) for rows in row_groups)
    return Leaderboard(
        verdicts, list(rows_by_value), entries, LeaderboardEntry(None, overall, group_scores) if overall.items else None
    )


def _group_rows_by_value(verdicts: VerdictIndex, column: str) -> dict[str | None, RowArray]:
    groups = verdicts.batch.originals.annotate(value=FacetValue(column)).values_list("value")
    largest_groups = groups.annotate(rows=RowList("row"), items=Count("*")).order_by("-items")[:MAX_COLUMN_VALUES]
    covered_rows = {value: verdicts.filter_covered_rows(parse_row_list(rows)) for value, rows, _items in largest_groups}
    return {
        value: covered_rows[value]
        for value in sorted(covered_rows, key=get_natural_sort_key)
        if len(covered_rows[value])
    }


def serialize_score(task: AgreementView, score: Score) -> dict[str, Any]:
    """Return `score` in the format of the command's and the API's output."""
    metrics: dict[str, Any] = {"items": score.items, "other": score.other}
    for name, estimate in (
        ("accuracy", score.accuracy),
        ("f1" if task.granularity == "detection" else "macro_f1", score.f1),
    ):
        metrics |= {name: estimate and estimate.value, f"{name}_ci95": estimate and [estimate.low, estimate.high]}
    cells = sorted(score.confusion.items())
    return metrics | {
        "confusion": [
            {"verdict": verdict, "predicted": predicted, "items": count} for (verdict, predicted), count in cells
        ]
    }


def build_run_report(run: Run) -> dict[str, Any]:
    verdicts = VerdictIndex(run.batch, run.task)
    score = compute_score(run.task, verdicts.compute_confusion_matrices(run, [verdicts.rows])[0])
    run_fields = {"id": run.pk, "model": run.model_name, "task": run.task_name}
    return run_fields | serialize_score(run.task, score) | {"missing": len(verdicts.rows) - score.items}
