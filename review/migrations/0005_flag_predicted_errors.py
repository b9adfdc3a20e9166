"""Flags the items for which a stored model run predicts an error. The column `Item.suspect` held this before."""

from collections import defaultdict
from itertools import batched
from typing import Any

from django.db import migrations

DETECTION_TASKS = ("question_detection", "answer_detection")
ERROR_MARK = "1"


def flag_predicted_errors(apps: Any, schema_editor: Any) -> None:
    item_model, flag_model = apps.get_model("annotator", "Item"), apps.get_model("annotator", "ItemFlag")
    runs = apps.get_model("review", "Run").objects.filter(listed=True, task_name__in=DETECTION_TASKS)
    rows_by_batch: defaultdict[int, set[int]] = defaultdict(set)
    for batch_id, marks in runs.values_list("batch", "marks"):
        rows_by_batch[batch_id].update(row for row, mark in enumerate(marks) if mark == ERROR_MARK)
    for batch_id, rows in rows_by_batch.items():
        for chunk in batched(sorted(rows), 2000):
            items = item_model.objects.filter(batch=batch_id, version=0, row__in=chunk).order_by("row")
            flag_model.objects.bulk_create(
                flag_model(
                    item_id=pk,
                    batch_id=batch_id,
                    row=row,
                    code="predicted_error",
                    producer="predictions",
                    producer_version=1,
                )
                for pk, row in items.values_list("pk", "row")
            )


class Migration(migrations.Migration):
    dependencies = [("annotator", "0003_item_flag"), ("review", "0004_erase_plain_secrets")]

    operations = [migrations.RunPython(flag_predicted_errors)]
