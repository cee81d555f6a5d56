import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("calendars", "0002_markets_and_open_dates"),
        ("servers", "0001_initial"),
        ("tasks", "0021_holds_and_skipped_dates"),
    ]

    operations = [
        migrations.CreateModel(
            name="Risk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("date", models.DateField()),
                ("raised_at", models.DateTimeField()),
                ("is_open", models.BooleanField(default=True)),
            ],
        ),
        migrations.AlterField(
            model_name="attention",
            name="kind",
            field=models.CharField(
                choices=[
                    ("failing", "Failing"),
                    ("lost", "Lost"),
                    ("stuck", "Stuck"),
                    ("late", "Late"),
                    ("at_risk", "At risk"),
                    ("missed", "Missed"),
                    ("paused", "Paused"),
                    ("recovered", "Recovered"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="taskstate",
            name="attention",
            field=models.CharField(
                blank=True,
                choices=[
                    ("failing", "Failing"),
                    ("lost", "Lost"),
                    ("late", "Late"),
                    ("at_risk", "At risk"),
                    ("missed", "Missed"),
                    ("paused", "Paused"),
                    ("recovered", "Recovered"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("deadline__isnull", False)),
                fields=["deadline"],
                name="tasks_with_deadlines",
            ),
        ),
        migrations.AddField(
            model_name="risk",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="tasks.task",
            ),
        ),
        migrations.AddIndex(
            model_name="risk",
            index=models.Index(
                condition=models.Q(("is_open", True)), fields=["task"], name="open_risks"
            ),
        ),
        migrations.AddConstraint(
            model_name="risk",
            constraint=models.UniqueConstraint(
                models.F("date"), models.F("task"), name="one_risk_a_date"
            ),
        ),
    ]
