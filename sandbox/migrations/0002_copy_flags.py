"""Copies evidence flags and audit findings to the flag table, and marks every stored result as version 1."""

from typing import Any

from django.db import migrations, models

import mathvet.db.frozen

EVIDENCE_COLUMNS = ("output_differs", "code_fails", "final_answer_differs")
FINDINGS_IN_BIT_ORDER = (
    "unsolvable",
    "mangled_answer",
    "accepts_wrong",
    "binary_signal",
    "wrong_signal",
    "spoofable",
    "no_reward",
    "timeout",
)
INSERT_SQL = """INSERT INTO annotator_itemflag (item_id, batch_id, "row", code, producer, producer_version)
    SELECT i.id, i.batch_id, i."row", '{code}', '{producer}', 1
    FROM {table} source JOIN annotator_item i ON i.id = source.item_id WHERE {condition}"""


def copy_flags(apps: Any, schema_editor: Any) -> None:
    for code in EVIDENCE_COLUMNS:
        schema_editor.execute(
            INSERT_SQL.format(code=code, producer="evidence", table="sandbox_itemevidence", condition=f"source.{code}")
        )
    for index, code in enumerate(FINDINGS_IN_BIT_ORDER):
        condition = f"(source.finding_bits & {1 << index}) > 0"
        schema_editor.execute(INSERT_SQL.format(code=code, producer="audit", table="sandbox_task", condition=condition))
    audits = apps.get_model("sandbox", "Audit").objects
    for bits in list(audits.filter(finding_bits__gt=0).values_list("finding_bits", flat=True).distinct()):
        codes = [code for index, code in enumerate(FINDINGS_IN_BIT_ORDER) if bits >> index & 1]
        audits.filter(finding_bits=bits).update(finding_codes=codes)
    apps.get_model("sandbox", "Task").objects.filter(audit__isnull=False).update(audit_version=1)


class Migration(migrations.Migration):
    dependencies = [("annotator", "0003_item_flag"), ("sandbox", "0001_initial")]

    operations = [
        *(
            migrations.AddField(
                model_name, "version", models.PositiveSmallIntegerField(default=1), preserve_default=False
            )
            for model_name in ("audit", "draftevidence", "itemevidence")
        ),
        migrations.AddField("audit", "finding_codes", mathvet.db.frozen.VerbatimJSONField(default=list)),
        migrations.AddField("task", "audit_version", models.PositiveSmallIntegerField(null=True)),
        migrations.RunPython(copy_flags),
    ]
