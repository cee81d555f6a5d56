import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tasks.models.attention


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0014_date_stored_executions"),
    ]

    operations = [
        migrations.CreateModel(
            name="Attention",
            fields=[
                (
                    "id",
                    models.BigIntegerField(
                        default=tasks.models.attention.new_attention_id,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("date", models.DateField(null=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("failing", "Failing"),
                            ("lost", "Lost"),
                            ("stuck", "Stuck"),
                            ("late", "Late"),
                            ("missed", "Missed"),
                            ("paused", "Paused"),
                            ("recovered", "Recovered"),
                        ],
                        max_length=10,
                    ),
                ),
                ("rank", models.PositiveSmallIntegerField(default=0)),
                ("since", models.DateTimeField()),
                ("at", models.DateTimeField()),
                ("is_overflow", models.BooleanField(default=False)),
                ("count", models.BigIntegerField(default=1)),
                ("detail", models.TextField(blank=True)),
                ("detail_codes", models.JSONField(null=True)),
                ("cause", models.TextField(blank=True)),
                ("execution_id", models.BigIntegerField(null=True)),
                ("work_key", models.TextField(blank=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("target", models.CharField(blank=True, max_length=200)),
                ("lineage", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Deadline",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("date", models.DateField()),
                ("due_at", models.DateTimeField(null=True)),
                ("scheduled_task_id", models.BigIntegerField(null=True)),
                ("at", models.DateTimeField()),
                ("is_met", models.BooleanField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="ExpectedRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("date", models.DateField()),
                ("due_at", models.DateTimeField()),
                ("workflow_id", models.BigIntegerField(null=True)),
                ("late_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="taskstate",
            name="arms_at",
            field=models.DateTimeField(default=django.utils.timezone.now, null=True),
        ),
        migrations.AddField(
            model_name="taskstate",
            name="late_date",
            field=models.DateField(null=True),
        ),
        migrations.AddField(
            model_name="taskstate",
            name="summarized_at",
            field=models.DateTimeField(null=True),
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
                    ("missed", "Missed"),
                    ("paused", "Paused"),
                    ("recovered", "Recovered"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="taskstate",
            index=models.Index(
                condition=models.Q(
                    models.Q(("attention_at__isnull", False), ("summarized_at__isnull", True)),
                    models.Q(("attention_at__isnull", True), ("summarized_at__isnull", False)),
                    ("attention_at__lt", models.F("summarized_at")),
                    ("attention_at__gt", models.F("summarized_at")),
                    _connector="OR",
                ),
                fields=["task"],
                name="old_summaries",
            ),
        ),
        migrations.AddIndex(
            model_name="taskstate",
            index=models.Index(
                condition=models.Q(("arms_at__isnull", False)), fields=["arms_at"], name="to_arm"
            ),
        ),
        migrations.AddField(
            model_name="attention",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attention",
                to="tasks.task",
            ),
        ),
        migrations.AddField(
            model_name="deadline",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="deadlines",
                to="tasks.task",
            ),
        ),
        migrations.AddField(
            model_name="expectedrun",
            name="task",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="tasks.task",
            ),
        ),
        migrations.AddIndex(
            model_name="attention",
            index=models.Index(fields=["task", "date"], name="attention_of_task"),
        ),
        migrations.AddIndex(
            model_name="attention",
            index=models.Index(fields=["task", "rank", "-at"], name="most_pressing"),
        ),
        migrations.AddIndex(
            model_name="attention",
            index=models.Index(fields=["execution_id", "kind"], name="attention_of_execution"),
        ),
        migrations.AddIndex(
            model_name="deadline",
            index=models.Index(
                condition=models.Q(("is_met", None)), fields=["at"], name="unjudged_deadlines"
            ),
        ),
        migrations.AddIndex(
            model_name="deadline",
            index=models.Index(fields=["date"], name="deadlines_by_date"),
        ),
        migrations.AddConstraint(
            model_name="deadline",
            constraint=models.UniqueConstraint(
                models.F("task"), models.F("date"), name="one_deadline_a_date"
            ),
        ),
    ]
