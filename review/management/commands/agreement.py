from typing import Any

from django.core.management.base import CommandParser

from annotator.batches.access import get_batch
from annotator.importing.readers import ReadContext
from annotator.items.counts import count_batch
from mathvet.commands import Command as BaseCommand
from mathvet.commands import Report
from review.reports.agreement.coefficients import compute_agreement
from review.reports.agreement.six_views import compute_batch_agreement
from review.reports.agreement.vote_file import MISSING_LABELS, read_tallies


class Command(BaseCommand):
    help = "Fleiss' kappa with its interval, for a batch or for a file of votes."

    def add_arguments(self, parser: CommandParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("--batch", metavar="NAME", help="every view of a batch's first-round votes")
        source.add_argument("--file", metavar="VOTES.csv", help="a table with the columns item, rater and label")
        parser.add_argument("--encoding", default="", help="the encoding of --file, if it is not detected")
        parser.add_argument("--sheet", default="", help="the sheet to read, if --file is a workbook")
        parser.add_argument(
            "--missing",
            action="append",
            metavar="LABEL",
            help=f"a label in --file that means no vote; repeatable (default: {', '.join(MISSING_LABELS)})",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        self.needs_database = options["file"] is None
        super().handle(*args, **options)

    def run_command(self, **options: Any) -> Report:
        if options["file"] is not None:
            read_context = ReadContext(encoding=options["encoding"], sheet=options["sheet"])
            tallies = read_tallies(options["file"], read_context, options["missing"])
            for note in read_context.notes:
                self.stderr.write(note)
            return compute_agreement(tallies).to_dict()
        views = compute_batch_agreement(count_batch(get_batch(None, options["batch"])))
        return {name: agreement.to_dict() for name, agreement in views.items()}

    def format_report(self, report: Report) -> str:
        views = {"all votes": report} if "kappa" in report else report
        table: list[tuple[str, ...]] = [("", "items", "kappa", "95% interval", "observed", "AC1", "alpha")]
        for name, statistics in views.items():
            interval = " to ".join(_format_coefficient(bound) for bound in statistics["ci95"] or [None])
            other_cells = (_format_coefficient(statistics[key]) for key in ("observed", "ac1", "alpha"))
            table.append(
                (name, f"{statistics['items']:,}", _format_coefficient(statistics["kappa"]), interval, *other_cells)
            )
            table += [
                (f"  {label}", "", _format_coefficient(kappa), *[""] * 4)
                for label, kappa in _list_label_kappas(statistics)
            ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=False)]).rstrip()
            for row in table
        ]
        reasons = [
            f"{name}: {statistics['undefined']}" for name, statistics in views.items() if statistics["undefined"]
        ]
        return "\n".join(lines + reasons)


def _format_coefficient(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _list_label_kappas(statistics: Report) -> list[tuple[str, float]]:
    """Return the (label, κ) pairs, or [] for up to two labels, where each label's κ equals the overall κ."""
    label_kappas = [(label, kappa) for label, kappa in statistics["per_label"].items() if kappa is not None]
    return label_kappas if len(label_kappas) > 2 else []
