from django.db import migrations, models

EVIDENCE_COLUMNS = ("output_differs", "code_fails", "final_answer_differs")


class Migration(migrations.Migration):
    dependencies = [("sandbox", "0002_copy_flags")]

    operations = [
        *(migrations.RemoveIndex("itemevidence", f"with_{column}") for column in EVIDENCE_COLUMNS),
        *(migrations.RemoveField("itemevidence", column) for column in EVIDENCE_COLUMNS),
        migrations.RemoveIndex("itemevidence", "item_evidence_by_batch"),
        migrations.AddIndex(
            "itemevidence", models.Index(fields=["batch", "version", "item"], name="item_evidence_by_version")
        ),
        migrations.RemoveIndex("task", "task_census"),
        migrations.RemoveField("task", "finding_bits"),
        migrations.RemoveField("audit", "finding_bits"),
        migrations.AddIndex(
            "task", models.Index(fields=["batch", "state", "audit_version", "row"], name="tasks_by_state")
        ),
    ]
