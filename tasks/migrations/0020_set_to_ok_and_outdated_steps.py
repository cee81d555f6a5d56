from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0019_approvals"),
    ]

    operations = [
        migrations.AddField(
            model_name="execution",
            name="set_ok_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="execution",
            name="set_ok_by",
            field=models.CharField(max_length=200, null=True),
        ),
        migrations.AddField(
            model_name="standing",
            name="outdated_id",
            field=models.BigIntegerField(null=True),
        ),
    ]
