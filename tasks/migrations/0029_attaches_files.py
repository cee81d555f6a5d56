from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0028_outside_jobs"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="attaches_files",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="task",
            name="attaches_files",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
