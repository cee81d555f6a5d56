import json
import os
import subprocess
import sys
from pathlib import Path

from scheduler_site.definitions.importers.celery_beat import IMPORTER
from scheduler_site.definitions.importers.frame.finishing import tasks_of
from scheduler_site.definitions.importers.frame.sources import read_sources
from tests.scheduler_site.definitions.importers.due_times import NOW, YEAR

ENVIRONMENT = {"PATH": os.environ["PATH"]}


def ask_beat(tasks, zone="UTC"):
    given = {"start": str(NOW), "end": str(NOW + YEAR), "zone": zone, "tasks": tasks}
    done = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("real_beat.py")],
        input=json.dumps(given),
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


def import_dump(text):
    return IMPORTER.run(read_sources([("beat.json", text.encode())]))


def tasks_in(imported):
    return {job.title: tasks_of(job)[0] for job in imported.jobs if not job.is_left_out}
