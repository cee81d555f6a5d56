"""A Django project with the real django-celery-beat, as a program: it cannot share the tests'.

It reads periodic tasks as JSON, and prints their dump and the times at which beat sends each.
"""

import io
import json
import sys
from datetime import UTC, datetime, timedelta

import django
import time_machine
from celery import Celery
from django.apps import apps
from django.conf import settings
from django.core.management import call_command


def create(fields):
    for kind in ("crontab", "interval", "solar", "clocked"):
        if kind in fields:
            model = apps.get_model("django_celery_beat", f"{kind}schedule")
            fields[kind] = model.objects.create(**fields[kind])
    return apps.get_model("django_celery_beat.periodictask").objects.create(**fields).pk


def sent_at(key, app, start, end, traveller):
    """Sleeps as beat does, for as long as the entry says."""
    from django_celery_beat.schedulers import ModelEntry

    model = apps.get_model("django_celery_beat.periodictask").objects.get(pk=key)
    if model.solar_id:
        return []
    now, times = start, []
    traveller.move_to(now)
    entry = ModelEntry(model, app)
    while now <= end and model.enabled:
        traveller.move_to(now)
        is_due, seconds = entry.is_due()
        if is_due:
            times.append(now.isoformat())
            entry = next(entry)
        else:
            now += timedelta(seconds=round(seconds) or 1)
    return times


def main():
    given = json.load(sys.stdin)
    start, end = (datetime.fromisoformat(given[key]).astimezone(UTC) for key in ("start", "end"))
    settings.configure(
        INSTALLED_APPS=["django_celery_beat"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        MIGRATION_MODULES={"django_celery_beat": None},
        TIME_ZONE="UTC",
    )
    django.setup()
    call_command("migrate", run_syncdb=True, verbosity=0)
    app = Celery(broker="memory://", fixups=[])
    app.conf.timezone = given["zone"]
    with time_machine.travel(start, tick=False) as traveller:
        keys = {fields["name"]: create(fields) for fields in given["tasks"]}
        dumps = {}
        for name, options in [
            ("compact", {}),
            ("indented", {"indent": 2}),
            ("lines", {"format": "jsonl"}),
            ("natural", {"natural_foreign": True, "natural_primary": True}),
            ("xml", {"format": "xml"}),
        ]:
            call_command("dumpdata", "django_celery_beat", stdout=(out := io.StringIO()), **options)
            dumps[name] = out.getvalue()
        times = {name: sent_at(key, app, start, end, traveller) for name, key in keys.items()}
    json.dump({"dumps": dumps, "times": times}, sys.stdout)


if __name__ == "__main__":
    main()
