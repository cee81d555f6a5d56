from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0029_attaches_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="need",
            name="root_id",
            field=models.BigIntegerField(null=True),
        ),
    ]
