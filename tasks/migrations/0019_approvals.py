import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0018_expected_durations_and_tags"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="changes_work",
            field=models.BooleanField(null=True),
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "execution",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="approval",
                        serialize=False,
                        to="tasks.execution",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Awaits approval"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("asked_at", models.DateTimeField()),
                ("overdue_at", models.DateTimeField(null=True)),
                ("decided_by", models.CharField(blank=True, max_length=200)),
                ("decided_at", models.DateTimeField(null=True)),
                ("fingerprint", models.CharField(blank=True, max_length=100)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("overdue_at__isnull", False)),
                        fields=["overdue_at"],
                        name="overdue_approvals",
                    ),
                    models.Index(
                        condition=models.Q(("state", "pending")),
                        fields=["asked_at"],
                        name="pending_approvals",
                    ),
                ],
            },
        ),
    ]
