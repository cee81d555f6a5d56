"""Small units, imported as the page does it: from names and contents alone."""

from scheduler_site.definitions.importers.frame.finishing import tasks_of
from scheduler_site.definitions.importers.frame.sources import read_sources
from scheduler_site.definitions.importers.systemd import IMPORTER


def import_files(files):
    return IMPORTER.run(read_sources((name, text.encode()) for name, text in files.items()))


def import_job(timer="OnCalendar=daily", service="ExecStart=/bin/true", name="job"):
    files = {
        f"{name}.timer": f"[Timer]\n{timer}\n",
        f"{name}.service": f"[Service]\nType=oneshot\n{service}\n",
    }
    (job,) = import_files(files).jobs
    return job


def task_of(job):
    assert not job.is_left_out, notes_of(job)
    return tasks_of(job)[0]


def notes_of(job):
    return "\n".join(map(str, job.notes))
