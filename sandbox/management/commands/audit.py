from typing import Any

from django.core.management.base import CommandParser

from annotator.batches.access import get_batch
from mathvet import commands
from mathvet.errors import UserError
from sandbox.verifiers.audit.jobs import audit_batch, check_auditable
from sandbox.verifiers.audit.report import INFERRED, OUT_OF_DATE, AuditCounts, filter_tasks
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.reward_functions import commands as reward_commands


class Command(commands.Command):
    help = "Run every task's verifier on right, wrong and tricky answers, or a reward function on every row."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--batch", required=True, metavar="NAME")
        parser.add_argument("--again", action="store_true", help="also run the tasks that have not changed")
        reward_commands.add_reward_arguments(parser)

    def run_command(self, **options: Any) -> commands.Report:
        batch = get_batch(None, options["batch"])
        if options["reward"]:
            return reward_commands.run_reward_audit(self, batch, options)
        if any(options[name] not in ("", None) for name in reward_commands.REWARD_OPTIONS):
            raise UserError("--template, --function and --full-reward need --reward.")
        check_auditable(batch)
        recomputed_count = filter_tasks(batch, OUT_OF_DATE).count()
        result = self.run_job(audit_batch, batch=batch, force=options["again"])
        tasks = filter_tasks(batch, "").select_audit()
        return result | {
            "recomputed": recomputed_count,
            "tasks": [
                {
                    "path": task.path,
                    "state": task.state,
                    "findings": task.findings,
                    "unsupported": (task.audit and task.audit.unsupported) or None,
                    "untested": (task.audit and task.audit.untested) or None,
                    "inferred": task.inferred,
                    "out_of_date": task.out_of_date,
                }
                for task in tasks.iterator()
            ],
        }

    def format_report(self, report: commands.Report) -> str:
        if "template" in report:
            return reward_commands.format_reward_report(report)
        counts = AuditCounts(report["counts"])
        states = ", ".join(f"{task_count:,} {state.value}" for state, task_count in counts.state_counts)
        width = max(map(len, Finding))
        lines = [f"{counts.total:,} tasks on {report['runner']}: {states}."]
        if report["recomputed"]:
            lines.append(f"Out-of-date results recomputed: {report['recomputed']:,}")
        if inferred_count := counts.counts[INFERRED]:
            lines.append(f"Tasks with probes inferred from a task that differs only in its answer: {inferred_count:,}")
        lines += [
            f"{finding:<{width}} {task_count:>7,} {share:>6.1%}  {finding.sentence}"
            for finding, task_count, share in counts.finding_counts
            if task_count
        ]
        for state in ("untested", "unsupported"):
            reasons = dict.fromkeys(task[state] for task in report["tasks"] if task[state])
            lines += [f"{state}: {reason}" for reason in list(reasons)[:10]]
        return "\n".join(lines)
