import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0004_failed_and_after"),
        ("servers", "0001_initial"),
        ("tasks", "0015_attention_and_deadlines_by_date"),
    ]

    operations = [
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cause", models.CharField(db_index=True, max_length=100)),
                ("topic", models.CharField(max_length=150)),
                ("recipient", models.TextField()),
                ("told_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name="message",
            name="attention_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="business_date",
            field=models.DateField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="held_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="topics",
            field=models.JSONField(null=True),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("held_until__isnull", False)),
                fields=["state", "held_until"],
                name="held",
            ),
        ),
    ]
