"""The options and the report of `mathvet audit --reward`."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotator.batches.models import Batch
from mathvet.commands import Command, Report
from sandbox.verifiers.reward_functions.actions import start_reward_audit
from sandbox.verifiers.reward_functions.models import RewardFunction
from sandbox.verifiers.reward_functions.report import iter_results

REWARD_OPTIONS = ("template", "function_name", "full_reward")


def add_reward_arguments(parser: CommandParser) -> None:
    parser.add_argument("--reward", type=Path, metavar="FILE.py", help="audit the rows against this reward function")
    parser.add_argument("--template", default="", help="how a reply is written, such as 'Answer: {answer}'")
    parser.add_argument("--function", dest="function_name", default="", metavar="NAME", help="if the file has several")
    parser.add_argument("--full-reward", type=float, metavar="N", help="default: the most that sampled references earn")


def run_reward_audit(command: Command, batch: Batch, options: dict[str, Any]) -> Report:
    with options["reward"].open("rb") as file:
        job = start_reward_audit(batch, None, file, **{name: options[name] for name in (*REWARD_OPTIONS, "again")})
    summary = command.execute_job(job)
    results = iter_results(RewardFunction.objects.get(batch=batch))
    return summary | {"items": [{"row": result.item.row, "findings": result.findings} for result in results]}


def format_reward_report(report: Report) -> str:
    lines = [
        f"{report['audited_count']:,} rows against {report['filename']}, whose full reward is "
        f"{report['full_reward']:g}. Template: {report['template']}"
    ]
    for finding, row_count in report["counts"].items():
        rows = [str(item["row"]) for item in report["items"] if finding in item["findings"]]
        examples = f"  rows {', '.join(rows[:8])}{', …' * (len(rows) > 8)}" if rows else ""
        lines.append(f"{finding:<13} {row_count:>7,}{examples}")
    lines.append(
        f"Equivalent spellings rejected: {report['rejected_equivalent_count']:,} of {report['equivalent_count']:,}"
    )
    return "\n".join(filter(None, [*lines, report["warning"]]))
