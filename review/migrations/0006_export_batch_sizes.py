from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("review", "0005_flag_predicted_errors")]

    operations = [
        migrations.RemoveField("export", "newest_vote"),
        migrations.AddField("export", "batch_sizes", models.JSONField(default=dict)),
    ]
