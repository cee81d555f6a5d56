from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0024_work_that_outlives_its_worker"),
    ]

    operations = [
        migrations.AddField(
            model_name="parameter",
            name="required",
            field=models.BooleanField(db_default=False, default=False, verbose_name="required"),
        ),
    ]
