"""Replace each job's module path by a permanent kind, rename its arguments, and give it a subject."""

import json
from itertools import batched
from typing import Any

from django.db import migrations, models

import mathvet.db.frozen

# Module path: (kind, subject template, renamed arguments)
KINDS = {
    "annotator.importing.jobs.run_import": ("import", "import:{import_id}", {}),
    "annotator.importing.jobs.fetch_dataset": ("download_dataset", "import:{import_id}", {}),
    "annotator.team.actions.move_votes": ("recount_votes", "recount:{member_id}", {}),
    "annotator.voting.settling.resettle_batch": ("resettle_batch", "resettlement:{batch_id}", {}),
    "review.exports.jobs.make_export": ("export", "export:{export_id}", {}),
    "review.exports.pushing.push_export": ("push_export", "push:{export_id}", {}),
    "review.fixes.checking.check_fix": ("check_fix", "fix_checks:{fix_id}", {}),
    "review.judges.actions.judge": (
        "judge",
        "judge:{run_id}",
        {"endpoint": "provider_name", "labelled": "labelled_only"},
    ),
    "review.repairs.accepting.accept_repairs": ("accept_repairs", "repairs:{batch_id}", {"through": "max_repair_id"}),
    "review.repairs.offering.offer_repairs": (
        "generate_repairs",
        "repairs:{batch_id}",
        {"equivalent": "accept_equivalent"},
    ),
    "review.scoring.actions.score_upload": (
        "score_upload",
        "scoring:{batch_id}:{task}:{model}",
        {"file": "storage_name"},
    ),
    "review.scoring.actions.score_file": ("score_file", "scoring:{batch_id}:{task}:{model}", {}),
    "review.suggestions.actions.suggest_one": ("suggest_fix", "suggestion:{item_id}", {"endpoint": "provider_name"}),
    "review.suggestions.actions.suggest_all": (
        "suggest_fixes",
        "suggestions:{batch_id}",
        {"endpoint": "provider_name", "earlier": "initial_count"},
    ),
    "sandbox.audit.jobs.audit_batch": ("audit", "audit:{batch_id}", {"again": "force"}),
    "sandbox.audit.jobs.join_audit": (
        "join_audit",
        "audit_join:{audit_job_id}:{remaining_count}",
        {"audit_id": "audit_job_id", "runner": "runner_name", "invitations": "remaining_count"},
    ),
    "sandbox.evidence.jobs.gather_batch": ("batch_evidence", "batch_evidence:{batch_id}", {}),
    "sandbox.evidence.jobs.gather_item": ("item_evidence", "item_evidence:{item_id}:{user_id}", {"again": "force"}),
    "sandbox.tasks.actions.run_attempt": ("run_verifier", None, {}),
}


def convert_jobs(apps: Any, schema_editor: Any) -> None:
    jobs, active_subjects = apps.get_model("mathvet", "Job").objects.order_by("-id"), set()
    for job_ids in batched(list(jobs.filter(kind__in=KINDS).values_list("pk", flat=True)), 200):
        rows, columns = [], ("pk", "kind", "arguments", "state", "batch_id", "created_by")
        for job_id, path, old_arguments, state, batch_id, user_id in jobs.filter(pk__in=job_ids).values_list(*columns):
            kind, template, new_names = KINDS[path]
            arguments = {new_names.get(name, name): value for name, value in old_arguments.items()}
            subject = template and template.format_map({"batch_id": batch_id, "user_id": user_id} | arguments)
            if state in ("queued", "running"):
                # The newest active job takes the subject. Older duplicates get none, so that they still run.
                if subject in active_subjects:
                    subject = None
                active_subjects.add(subject)
            rows.append((kind, json.dumps(arguments), subject and mathvet.db.frozen.escape_text(subject), job_id))
        with schema_editor.connection.cursor() as cursor:
            cursor.executemany("UPDATE mathvet_job SET kind = %s, arguments = %s, subject = %s WHERE id = %s", rows)
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # pending trigger events would block CREATE INDEX


class Migration(migrations.Migration):
    dependencies = [("mathvet", "0001_initial")]

    operations = [
        migrations.RenameField("job", "function", "kind"),
        migrations.AddField("job", "subject", mathvet.db.frozen.VerbatimTextField(null=True)),
        migrations.AddField("job", "status_message", mathvet.db.frozen.VerbatimTextField(default="")),
        migrations.RunPython(convert_jobs),
        migrations.AddConstraint(
            "job",
            models.UniqueConstraint(
                fields=["subject"],
                condition=models.Q(state__in=["queued", "running"]),
                name="one_active_job_per_subject",
            ),
        ),
    ]
