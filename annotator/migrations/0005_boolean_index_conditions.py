"""Recreate the partial indexes on boolean columns.

On SQLite, Django 5.2 wrote their condition as `gold`, and Django 6.1 filters by `gold = 1`. SQLite uses a partial index
only if the two are the same expression.
"""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotator", "0004_score_resets")]

    operations = [
        migrations.RemoveIndex("item", "gold_items"),
        migrations.AddIndex(
            "item", models.Index(fields=["batch", "position"], condition=models.Q(gold=True), name="gold_items")
        ),
        migrations.RemoveIndex("item", "precedents"),
        migrations.AddIndex(
            "item", models.Index(fields=["batch", "row"], condition=models.Q(precedent=True), name="precedents")
        ),
    ]
