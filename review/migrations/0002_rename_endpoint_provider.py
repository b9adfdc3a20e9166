from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("review", "0001_initial")]

    operations = [migrations.RenameModel("Endpoint", "Provider")]
