from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0030_needs_in_a_workflow"),
    ]

    operations = [
        migrations.AddField(
            model_name="standing",
            name="kept_plan",
            field=models.JSONField(null=True),
        ),
    ]
