from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0003_detail_codes"),
    ]

    operations = [
        migrations.AddField(
            model_name="report",
            name="after",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="inboxitem",
            name="event",
            field=models.CharField(
                choices=[
                    ("ok", "OK"),
                    ("warning", "Warning"),
                    ("error", "Error"),
                    ("timeout", "Timeout"),
                    ("lost", "Lost"),
                    ("stopped", "Stopped"),
                    ("skipped", "Skipped"),
                    ("failed", "Work not done"),
                    ("late", "Late"),
                    ("recovered", "Recovered"),
                    ("missed", "Missed"),
                    ("output", "Printed something"),
                ],
                max_length=10,
                verbose_name="event",
            ),
        ),
        migrations.AlterField(
            model_name="message",
            name="event",
            field=models.CharField(
                choices=[
                    ("ok", "OK"),
                    ("warning", "Warning"),
                    ("error", "Error"),
                    ("timeout", "Timeout"),
                    ("lost", "Lost"),
                    ("stopped", "Stopped"),
                    ("skipped", "Skipped"),
                    ("failed", "Work not done"),
                    ("late", "Late"),
                    ("recovered", "Recovered"),
                    ("missed", "Missed"),
                    ("output", "Printed something"),
                ],
                max_length=10,
                verbose_name="event",
            ),
        ),
    ]
