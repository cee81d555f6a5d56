from django.db import migrations, models

import servers.fields


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0023_when_a_deadlines_work_succeeded"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="place",
            field=models.CharField(
                choices=[("server", "Server"), ("worker", "Worker"), ("keeper", "Keeper")],
                max_length=10,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="memo",
            field=servers.fields.EncryptedTextField(null=True),
        ),
        migrations.AddField(
            model_name="attempt",
            name="adopted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="attempt",
            name="bookmark",
            field=models.JSONField(null=True),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("place", "keeper")), fields=["worker_id"], name="result_awaited"
            ),
        ),
    ]
