import django.db.models.deletion
from django.db import migrations, models

import servers.fields


class Migration(migrations.Migration):
    dependencies = [
        ("servers", "0001_initial"),
        ("tasks", "0012_the_business_day"),
    ]

    operations = [
        migrations.CreateModel(
            name="AwaitedFolder",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32, unique=True)),
                ("path", servers.fields.EncryptedTextField(blank=True)),
                ("secrets", servers.fields.EncryptedDictField(default=dict)),
                ("route", models.TextField(blank=True)),
                ("joined_at", models.DateTimeField()),
                ("next_check_at", models.DateTimeField(db_index=True)),
                ("claimed_at", models.DateTimeField(null=True)),
                ("checked_at", models.DateTimeField(null=True)),
                ("is_missing", models.BooleanField(default=False)),
                ("problem", models.TextField(blank=True)),
                ("reviewed_up_to", models.BigIntegerField(default=0)),
                (
                    "claimed_by",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="tasks.worker",
                    ),
                ),
                (
                    "server",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="servers.server",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AwaitedFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32, unique=True)),
                ("project_id", models.BigIntegerField()),
                ("pattern", models.TextField(blank=True)),
                ("secret_pattern", servers.fields.EncryptedTextField(blank=True)),
                ("settle", models.PositiveIntegerField()),
                ("unsettled", models.JSONField(null=True)),
                (
                    "folder",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="tasks.awaitedfolder",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FileNeed",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32)),
                ("may_move", models.BooleanField(default=False)),
                (
                    "execution",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tasks.execution",
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="needs",
                        to="tasks.awaitedfile",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("execution"), models.F("key"), name="one_need_a_file"
                    )
                ],
            },
        ),
    ]
