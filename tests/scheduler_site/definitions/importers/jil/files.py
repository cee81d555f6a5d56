"""Writing JIL, and importing it."""

from pathlib import Path

from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.importers.frame.finishing import document_of
from scheduler_site.definitions.importers.frame.imported import Imported
from scheduler_site.definitions.importers.frame.sources import read_sources
from scheduler_site.definitions.importers.jil import IMPORTER

NIGHT = Path(__file__).with_name("night.jil").read_text()
CLOSED = "calendar: closed\n01/06/2027 00:00\n12/25/2027 00:00\n"
MAIL = {"name": "mail", "type": "smtp", "host": "mail.example.com", "sender": "a@example.com"}


def job(name="a", **attributes):
    given = {"command": "true", "machine": "localhost"} | attributes
    lines = (f"{key}: {value}\n" for key, value in given.items() if value is not None)
    return f"insert_job: {name}\n{''.join(lines)}"


def box(name="box", **attributes):
    return job(name, job_type="b", command=None, machine=None, **attributes)


def at(times, **attributes):
    return {"date_conditions": 1, "days_of_week": "all", "start_times": times} | attributes


class Import:
    """Each text is a file. What comes of them must pass `apply`."""

    def __init__(self, *texts, mail_server=""):
        sources = read_sources((f"{n}.jil", text.encode()) for n, text in enumerate(texts, 1))
        imported = IMPORTER.run(sources, Imported(mail_server=mail_server))
        self.document = document_of(imported)
        if mail_server:
            self.document["servers"] = [MAIL, *self.document.get("servers", ())]
        apply_document(self.document, None, dry_run=True)
        self.tasks = {task["name"]: task for task in self.document["tasks"]}
        self.notes = "\n".join(map(str, imported.notes))
        self.fates = {each.name: each.fate.value for each in imported.jobs}

    def warning(self, name="a"):
        return self.tasks[name].get("description", "")

    def activate(self):
        tasks = [task | {"active": True} for task in self.tasks.values()]
        apply_document(self.document | {"tasks": tasks}, None)
