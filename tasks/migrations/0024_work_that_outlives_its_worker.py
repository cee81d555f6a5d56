from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0023_when_a_deadlines_work_succeeded"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="whereabouts",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="attempt",
            name="memo",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="attempt",
            name="bookmark",
            field=models.JSONField(null=True),
        ),
    ]
