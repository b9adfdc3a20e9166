from collections import Counter
from typing import Any

from django.core.management.base import CommandParser

from annotator.batches.access import get_batch
from mathvet import commands
from review.fixes.repairs.actions import start_acceptance, start_repair
from review.fixes.repairs.models import Repair
from review.fixes.repairs.summary import get_repairs_in_state, summarise_repairs
from sandbox.verifiers.repair import RepairMethod

MAX_REASONS = 10
METHOD_DESCRIPTIONS = {
    RepairMethod.KEY_FROM_SOLUTION: "Verifiers with no expected answer, which take the solution's final value",
    RepairMethod.WRAPPED: "Verifiers that keep their own matching rules, and gain a graded pass_ratio",
}


class Command(commands.Command):
    help = "Give each faulty task a sound verifier and solution, and audit the result."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--batch", required=True, metavar="NAME")
        parser.add_argument("--accept", action="store_true", help="put the repairs in force; each can be reverted")
        parser.add_argument("--equivalent", action="store_true", help=r"accept equivalent math: 0.5 for \frac{1}{2}")

    def run_command(self, **options: Any) -> commands.Report:
        batch = get_batch(None, options["batch"])
        repair_result = self.execute_job(start_repair(batch, None, equivalent=options["equivalent"]))
        repaired_count, method_counts = repair_result["repaired"], summarise_repairs(batch).methods
        if options["accept"] and repaired_count:
            repaired_count = self.execute_job(start_acceptance(batch, None, through=repair_result["through"]))[
                "accepted"
            ]
        unrepaired_tasks = get_repairs_in_state(batch, Repair.State.LEFT).values_list("task__path", "reason")
        return {
            "repaired": repaired_count,
            "left": len(unrepaired_tasks),
            "accepted": options["accept"],
            "equivalent": options["equivalent"],
            "methods": method_counts,
            "left_tasks": [{"path": path, "reason": reason} for path, reason in unrepaired_tasks],
        }

    def format_report(self, report: commands.Report) -> str:
        if not report["repaired"] and not report["left"]:
            return "No task needs a repair."
        outcome = "Repaired" if report["accepted"] else "Repairs offered"
        lines = [f"{outcome}: {report['repaired']:,}. Left: {report['left']:,}."]
        for method, description in METHOD_DESCRIPTIONS.items():
            if offer_count := report["methods"][method]:
                lines.append(f"{description}: {offer_count:,}.")
        reason_counts = Counter(task["reason"] for task in report["left_tasks"])
        example_paths = {task["reason"]: task["path"] for task in reversed(report["left_tasks"])}
        for reason, task_count in reason_counts.most_common(MAX_REASONS):
            suffix = f" and {task_count - 1:,} more" if task_count > 1 else ""
            lines.append(f"  {example_paths[reason]}{suffix}: {reason}")
        if len(reason_counts) > MAX_REASONS:
            lines.append("  --json lists every task that is left.")
        if report["repaired"] and not report["accepted"]:
            lines.append("No task is changed yet. Add --accept, or accept the repairs on the batch's Tasks tab.")
        return "\n".join(lines)
