from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0006_the_event_approval"),
    ]

    operations = [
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
                    ("at_risk", "At risk"),
                    ("recovered", "Recovered"),
                    ("missed", "Missed"),
                    ("output", "Printed something"),
                    ("approval", "Awaits approval"),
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
                    ("at_risk", "At risk"),
                    ("recovered", "Recovered"),
                    ("missed", "Missed"),
                    ("output", "Printed something"),
                    ("approval", "Awaits approval"),
                ],
                max_length=10,
                verbose_name="event",
            ),
        ),
    ]
