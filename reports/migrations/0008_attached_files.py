import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0007_the_event_at_risk"),
        ("tasks", "0027_secret_files_and_sql_without_a_transaction"),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="attach",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="report",
            name="attach",
            field=models.JSONField(null=True),
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("attempt", models.PositiveIntegerField()),
                ("patterns", models.JSONField()),
                ("path", models.TextField(blank=True)),
                ("note", models.TextField(blank=True)),
                ("content", models.BinaryField(null=True)),
                (
                    "execution",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tasks.execution",
                    ),
                ),
            ],
        ),
    ]
