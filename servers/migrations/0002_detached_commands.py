from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("servers", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="server",
            name="detach",
            field=models.BooleanField(
                db_default=True, default=True, verbose_name="detach commands"
            ),
        ),
    ]
