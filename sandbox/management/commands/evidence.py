from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from annotator.batches.access import get_batch
from mathvet import commands
from sandbox.evidence.actions import request_batch_evidence
from sandbox.evidence.summary import list_flags, summarize_evidence

MAX_LISTED_ROWS = 10


class Command(commands.Command):
    help = "Re-run the programs in a batch's answers, and check final answers against the reference."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--batch", required=True, metavar="NAME")
        parser.add_argument("--again", action="store_true", help="also check the answers that have up-to-date evidence")

    def run_command(self, **options: Any) -> commands.Report:
        batch = get_batch(None, options["batch"])
        recomputed_count = summarize_evidence(batch)["out_of_date"]
        summary = self.execute_job(request_batch_evidence(batch, None, options["again"]))
        return summary | {"recomputed": recomputed_count, "items": list_flags(batch)}

    def format_report(self, report: commands.Report) -> str:
        lines = [_("Answers checked: %(checked)d") % report]
        if report["recomputed"]:
            lines.append(_("Out-of-date results recomputed: %(recomputed)d") % report)
        for flag, count in report["flags"].items():
            rows = [str(item["row"]) for item in report["items"] if flag in item["flags"]]
            row_list = ", ".join(rows[:MAX_LISTED_ROWS]) + (", …" if count > MAX_LISTED_ROWS else "")
            lines.append(f"{flag}: {count}" + (" " + _("(rows %(rows)s)") % {"rows": row_list} if rows else ""))
        return "\n".join([*lines, _("In review because the votes say correct: %(in_review)d") % report])
