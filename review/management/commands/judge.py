from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotator.batches.access import get_batch
from mathvet import commands
from mathvet.errors import UserError
from review.llm.judges.actions import start_judge
from review.llm.scoring.commands import ScoringCommand


class Command(ScoringCommand):
    help = "Have a model judge a batch, and score it. Run it again to ask only about what is left."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--endpoint", default="", metavar="NAME", help="needed if there are several")
        parser.add_argument("--model", default="", metavar="NAME", help="its name on the leaderboard")
        parser.add_argument("--prompt", type=Path, metavar="FILE", help="with {question} and {answer} where those go")
        parser.add_argument("--limit", type=int, metavar="N", help="judge a random sample of this many items")
        parser.add_argument("--labelled", action="store_true", help="only items that have a verdict")

    def run_command(self, **options: Any) -> commands.Report:
        if options["limit"] is not None and options["limit"] < 1:
            raise UserError("--limit must be 1 or more.")
        arguments = {name: options[name] for name in ("task", "endpoint", "model", "limit", "labelled")}
        try:
            prompt = options["prompt"].read_text(encoding="utf-8-sig") if options["prompt"] else ""
        except UnicodeError:
            raise UserError(f"Save {options['prompt']} as UTF-8.") from None
        run = start_judge(get_batch(None, options["batch"]), by=None, prompt=prompt, **arguments)
        assert run.job
        return self.execute_job(run.job)

    def format_report(self, report: commands.Report) -> str:
        lines = ["Asked about {asked:,} items. Tokens: {tokens_in:,} sent, {tokens_out:,} received.".format(**report)]
        if report["failed"]:
            lines.append("{failed:,} requests failed; run this again to retry them. {last_failure}".format(**report))
        if report.get("temperature_rejected"):
            lines.append("The model rejected the temperature, so its default was used.")
        if report["cut_off"]:
            lines.append(f"{report['cut_off']:,} replies were cut off; a higher --max-tokens has them asked again.")
        return "\n".join([*lines, super().format_report(report)])
