"""What an import adds to a project that may have some of its jobs already.

`apply` replaces whatever has an entry's name. Here, what exists stays as it is.
"""

from dataclasses import dataclass, field

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.finishing import document_of, stand_ins_of, tasks_of
from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.frame.names import UniqueNames
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.parsing.shapes import Definition, listed, quoted
from scheduler_site.definitions.sections import SECTIONS
from scheduler_site.definitions.sections.projects import Projects
from servers.models import Server
from tasks.models import Project, Revision, Task
from tasks.models.project import Actor, is_administrator


class ProjectNames(UniqueNames):
    """Avoids the names of other projects' tasks, and follows this project's through a rename."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        own = Task.objects.filter(project=project)
        self.own = set(own.values_list("name", flat=True))
        self._taken |= set(Task.objects.exclude(project=project).values_list("name", flat=True))
        earlier = Revision.objects.filter(task=OuterRef("task"), number__lt=OuterRef("number"))
        first = Revision.objects.filter(~Exists(earlier), task__in=own)
        self._renamed = {
            then: now
            for then, now in first.values_list("definition__name", "task__name")
            if then not in self.own
        }

    def take(self, wanted: str) -> str:
        name = super().take(wanted)
        return super().take(self._renamed[name]) if name in self._renamed else name


@dataclass
class ImportedHere(Imported):
    """Gives no advice on setting up a server that exists."""

    stored_servers: set[str] = field(
        default_factory=lambda: set(Server.objects.values_list("name", flat=True))
    )

    def server_for(self, machine: str, place: Place, host: str = "") -> str:
        known = len(self.general_notes)
        name = super().server_for(machine, place, host)
        if name in self.stored_servers:
            del self.general_notes[known:]
        return name


@dataclass
class Addition:
    #: A definition document that only creates, but for the project's grants of new servers.
    document: Definition
    #: With those that are not imported at all, and without those that the project has.
    jobs: list[Job] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def addition_to(project: Project, imported: Imported, names: ProjectNames, user: Actor) -> Addition:
    addition = Addition(document_of(imported) | {"tasks": []})
    for job in imported.jobs:
        tasks = tasks_of(job)
        if taken := next((task["name"] for task in tasks if task["name"] in names.own), None):
            addition.notes.append(
                _(
                    "%(job)s is not imported: the project has a task %(task)s, which stays as it "
                    "is. If that is another job, rename this one in its file."
                )
                % {"job": job.title, "task": taken}
            )
        else:
            addition.jobs.append(job)
            addition.document["tasks"] += [task | {"project": project.name} for task in tasks]
    _refuse_missing_steps(addition, imported, names)
    if addition.document["tasks"]:
        lacking = (task for task in stand_ins_of(imported) if task["name"] not in names.own)
        addition.document["tasks"] += [task | {"project": project.name} for task in lacking]
    _keep_what_exists(addition, user)
    new_servers = [server["name"] for server in addition.document.get("servers", ())]
    if new_servers and not project.unrestricted:
        section = Projects()
        entry = section.definition(section.load(project))
        addition.document["projects"] = [
            entry | {"servers": [*entry.get("servers", ()), *new_servers]}
        ]
        addition.notes.append(
            _("The project is granted the new servers: %s.") % listed(new_servers)
        )
    return addition


def _refuse_missing_steps(addition: Addition, imported: Imported, names: ProjectNames) -> None:
    """A job may get a further task only because another refers to it, and so lack it here."""
    new = addition.document["tasks"]
    members = {name for task in new for name in task.get("group", {}).get("members", ())}
    missing = members - names.own - {task["name"] for task in new}
    for job in imported.jobs:
        if name := next((step["name"] for step in job.steps if step["name"] in missing), None):
            raise ValidationError(
                _(
                    "Other jobs need %(step)s, a part of %(task)s that the project lacks. Delete "
                    "%(task)s, and import these jobs together."
                )
                % {"step": quoted(name), "task": quoted(job.name)}
            )


def _keep_what_exists(addition: Addition, user: Actor) -> None:
    document, lacking = addition.document, []
    for section in (each for each in SECTIONS if each.key in document):
        stored = set(section.model._default_manager.values_list("name", flat=True))
        entries = document.pop(section.key)
        if kept := [entry["name"] for entry in entries if entry["name"] in stored]:
            addition.notes.append(
                _("These %(kind)s exist, and are used as they are: %(names)s.")
                % {"kind": section.model._meta.verbose_name_plural, "names": listed(kept)}
            )
        new = [entry for entry in entries if entry["name"] not in stored]
        if new and document["tasks"]:
            document[section.key] = new
            lacking += [f"{section.model._meta.verbose_name} {entry['name']}" for entry in new]
    if lacking and not is_administrator(user):
        raise ValidationError(
            _("Only an administrator can add what these jobs need: %s. Ask one to.")
            % listed(lacking)
        )
