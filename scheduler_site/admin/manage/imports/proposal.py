"""The tasks that a filled-in form would add, by the reader of its format."""

from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError

from calendars.zones import parse_zone
from scheduler_site.admin.manage.imports.form import ImportForm
from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.document import VERSION
from scheduler_site.definitions.importers import celery_beat, jil, rundeck, systemd
from scheduler_site.definitions.importers.celery_beat.reader import Application
from scheduler_site.definitions.importers.crontab import read_crontab
from scheduler_site.definitions.importers.crontab_imports import only_new
from scheduler_site.definitions.importers.frame import formats
from scheduler_site.definitions.importers.frame.finishing import Importer, tasks_of
from scheduler_site.definitions.importers.frame.imported import Fate, Note
from scheduler_site.definitions.importers.into_project import (
    ImportedHere,
    ProjectNames,
    addition_to,
)
from scheduler_site.definitions.parsing.errors import DefinitionError, Problem
from scheduler_site.definitions.parsing.shapes import Definition
from tasks.models.project import Actor


@dataclass
class ProposedJob:
    name: str
    #: Its own task and then its steps. Empty if it is not imported.
    tasks: list[Definition]
    #: None for a crontab, whose notes go by line and not by job.
    fate: Fate | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class Proposal:
    user: Actor
    document: Definition
    jobs: list[ProposedJob]
    notes: list[str]
    closing_line: str = ""

    def digest(self, form: ImportForm) -> str:
        """A hash by which to check that what is confirmed is what was previewed."""
        names = [task["name"] for task in self.document["tasks"]]
        return sha256(repr((form.cleaned_data, names)).encode()).hexdigest()

    def apply(self, dry_run: bool) -> None:
        """Under the user's rights, all or nothing."""
        try:
            applied = apply_document(self.document, self.user, dry_run)
        except DefinitionError as error:
            raise ValidationError([self._named(each) for each in error.problems]) from None
        except PermissionDenied as error:
            raise ValidationError(str(error)) from None
        by_task = {task["name"]: job for job in self.jobs for task in job.tasks}
        for note in applied.notes:
            job = by_task.get(self._subject(note)) if note.path[:1] == ("tasks",) else None
            (job.notes if job else self.notes).append(self._named(note))

    def _subject(self, problem: Problem) -> str:
        match problem.path:
            case (str(section), int(position), *_rest):
                return str(self.document[section][position]["name"])
        return ""

    def _named(self, problem: Problem) -> str:
        return ": ".join(filter(None, [self._subject(problem), problem.message]))


def propose(form: ImportForm, user: Actor) -> Proposal:
    data = form.cleaned_data
    if data["format"] is formats.CRONTAB:
        return _of_crontabs(form, user)
    names = ProjectNames(data["project"])
    imported = ImportedHere(
        names=names,
        mail_server=_name(data["mail_server"]),
        mail_server_option=f"“{form.fields['mail_server'].label}”",
    )
    _importer(data).run(data["sources"], imported)
    addition = addition_to(data["project"], imported, names, user)
    jobs = [
        ProposedJob(
            job.title if job.is_left_out else job.name,
            tasks_of(job),
            job.fate,
            [f"{note.place}: {note.text}" for note in _by_line(job.notes)],
        )
        for job in addition.jobs
    ]
    general = [str(note) for note in _by_line(imported.general_notes)]
    return Proposal(user, addition.document, jobs, addition.notes + general, imported.closing_line)


def _importer(data: dict[str, Any]) -> Importer:
    server, zone = _name(data["server"]), parse_zone(data["zone"]) if data["zone"] else None
    application = Application(
        data["celery_app"],
        data["celery_program"] or "celery",
        data["celery_directory"],
        server,
        zone,
    )
    options: dict[Importer, dict[str, Any]] = {
        jil.IMPORTER: {},
        rundeck.IMPORTER: {},
        systemd.IMPORTER: {"server": server, "zone": zone},
        celery_beat.IMPORTER: {"application": application},
    }
    importer = next(each for each in options if each.format is data["format"])
    return importer._replace(read=partial(importer.read, **options[importer]))


def _of_crontabs(form: ImportForm, user: Actor) -> Proposal:
    data = form.cleaned_data
    project, tasks, notes = data["project"], [], []
    for source in data["sources"]:
        document, own, _fates = read_crontab(
            source.text,
            data["system"],
            _name(data["server"]) or None,
            _name(data["mail_server"]) or None,
            project=project.name,
            option_names={name: f"“{field.label}”" for name, field in form.fields.items()},
        )
        tasks += document["tasks"]
        notes += [f"{source.name}: {note}" if len(data["sources"]) > 1 else note for note in own]
    # Applying a task that was imported before would deactivate it, and undo every edit since.
    new, on_others = only_new(tasks, project, user)
    new = [task | {"project": project.name} for task in new]
    jobs = [ProposedJob(task["name"], [task]) for task in new]
    return Proposal(user, {"version": VERSION, "tasks": new}, jobs, notes + on_others)


def _by_line(notes: list[Note]) -> list[Note]:
    return sorted(dict.fromkeys(notes), key=lambda note: note.place)


def _name(server: Any) -> str:
    return str(server.name) if server else ""
