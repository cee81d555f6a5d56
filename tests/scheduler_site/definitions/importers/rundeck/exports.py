"""Making Rundeck exports, and importing them."""

from pathlib import Path

import yaml

from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.importers.frame.finishing import document_of
from scheduler_site.definitions.importers.frame.imported import Imported
from scheduler_site.definitions.importers.frame.sources import read_sources
from scheduler_site.definitions.importers.rundeck import IMPORTER

YAML, XML = (Path(__file__).with_name(name).read_text() for name in ("jobs.yaml", "jobs.xml"))
MAIL = {"name": "mail", "type": "smtp", "host": "mail.example.com", "sender": "a@example.com"}


def job(*steps, name="job", sequence=(), **keys):
    commands = [{"exec": step} if isinstance(step, str) else step for step in steps or ["true"]]
    return {"name": name, "sequence": {"commands": commands, **dict(sequence)}, **keys}


def refer(name, **keys):
    return {"jobref": {"name": name, **keys}}


class Import:
    def __init__(self, *jobs, data=None, mail_server=""):
        data = yaml.safe_dump(list(jobs), sort_keys=False) if data is None else data
        sources = read_sources([("jobs", data if isinstance(data, bytes) else data.encode())])
        self.imported = IMPORTER.run(sources, Imported(mail_server=mail_server))
        self.document = document_of(self.imported)
        self.tasks = {task["name"]: task for task in self.document["tasks"]}
        self.notes = "\n".join(map(str, self.imported.notes))
        self.fates = [each.fate.value for each in self.imported.jobs]

    def applied(self):
        mail = [MAIL] if self.imported.mail_server else []
        servers = [*mail, *self.document.get("servers", ())]
        apply_document(self.document | {"servers": servers}, None, dry_run=True)
        return self
