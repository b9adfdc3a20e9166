"""The base class of the `score` and `judge` commands."""

from django.core.management.base import CommandParser

from mathvet import commands
from review.llm.scoring.scoring_views import SCORING_VIEWS

_METRIC_TITLES = {"accuracy": "Accuracy", "f1": "F1", "macro_f1": "Macro F1"}


class ScoringCommand(commands.Command):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--batch", required=True, metavar="NAME")
        parser.add_argument("--task", required=True, choices=list(SCORING_VIEWS))

    def format_report(self, report: commands.Report) -> str:
        lines = [f"{report['model']} on {report['task']}, over {report['items']:,} items with a verdict"]
        for name, title in _METRIC_TITLES.items():
            if report.get(name) is not None:
                low, high = report[f"{name}_ci95"]
                lines.append(f"  {title}: {report[name]:.1%} (95% interval {low:.1%} to {high:.1%})")
        lines.append(f"  Other (could not be read, counted as wrong): {report['other']:,}")
        if report["missing"]:
            lines.append(f"  With a verdict but no prediction, and left out: {report['missing']:,}")
        return "\n".join([*lines, *report.get("notes", ())])
