from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0022_deadlines_at_risk"),
    ]

    operations = [
        migrations.AddField(
            model_name="deadline",
            name="succeeded_at",
            field=models.DateTimeField(null=True),
        ),
    ]
