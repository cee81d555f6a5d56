"""What a definition file would change. All is checked and compared before any is written."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.utils.translation import gettext as _

from scheduler_site import audit
from scheduler_site.definitions.document import MAX_TASKS, VERSION, top_level
from scheduler_site.definitions.parsing.errors import (
    DefinitionError,
    EntryDenied,
    ErrorPath,
    Path,
    Problem,
)
from scheduler_site.definitions.parsing.shapes import (
    Definition,
    as_typed,
    entries,
    entry_name,
    mapping,
    quoted,
    refuse_twin,
)
from scheduler_site.definitions.save import plan_task
from scheduler_site.definitions.saving.approval_rules import require_to_weaken
from scheduler_site.definitions.saving.change import Difference, TaskChange
from scheduler_site.definitions.saving.day_changes import note_redated, notes_on_day_starts
from scheduler_site.definitions.saving.entry_changes import notes_on_change
from scheduler_site.definitions.saving.graph import check_graph
from scheduler_site.definitions.saving.neighbours import note_neighbours
from scheduler_site.definitions.saving.new_secrets import scrub_entry, scrubbed_difference
from scheduler_site.definitions.saving.pool_changes import why_size_is_too_small
from scheduler_site.definitions.saving.references import References
from scheduler_site.definitions.saving.released_workers import refusals_of_entry
from scheduler_site.definitions.saving.rights import require
from scheduler_site.definitions.saving.rows import TaskRows
from scheduler_site.definitions.saving.server_changes import (
    after_server_changed,
    lost_secrets,
    why_type_cannot_change,
)
from scheduler_site.definitions.saving.wait_notes import note_waits
from scheduler_site.definitions.saving.writing import delete_tasks, write_rows
from scheduler_site.definitions.sections import SECTIONS
from scheduler_site.definitions.sections.base import Row, Section
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.stored import StoredTask, load_tasks
from scheduler_site.installation.first_administrator import FIRST_ADMINISTRATOR
from servers.models import Server
from tasks.db.bulk import batches
from tasks.db.lock import engine_transaction
from tasks.engine.controls import edits
from tasks.models import Permission, Pool, Project, Task

#: Version 0.1.0 had `VERSION` and `MAX_TASKS` here.
__all__ = ["MAX_TASKS", "VERSION", "Change", "Plan", "Progress"]

#: Told how many of how many tasks have been checked.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Change:
    action: Literal["create", "update", "delete"]
    #: task, server, calendar, project, property, maintain or pool.
    noun: str
    name: str
    #: (before, after) by key, without secrets.
    difference: Difference


@contextmanager
def _denials_at(place: ErrorPath, name: str) -> Iterator[None]:
    try:
        yield
    except PermissionDenied as error:
        raise EntryDenied(place.path, f"{quoted(name)}: {error}") from None


@dataclass
class Plan:
    names: LookupContext
    #: The entries that an importer has written. They replace nothing that is in use.
    imported: Collection[Path] = ()
    place: ErrorPath = field(default_factory=ErrorPath)
    changes: list[Change] = field(default_factory=list)
    unchanged: int = 0
    rows: list[tuple[Section[Any], Row[Any], Row[Any] | None, Change]] = field(default_factory=list)
    #: Where the file gives each entry of a section, by the section's key and the entry's name.
    places: dict[tuple[str, str], ErrorPath] = field(default_factory=dict)
    tasks: list[TaskChange] = field(default_factory=list)
    #: Every task that the file names, changed or not.
    task_names: set[str] = field(default_factory=set)
    deleted: dict[str, StoredTask] = field(default_factory=dict)
    references: References = field(default_factory=References)

    def read(self, document: Any, prune: bool, progress: Progress) -> None:
        place = self.place
        typed = as_typed(document, place)
        place.raise_problems()
        data = top_level(typed, place)
        # A file may name this user before the first `serve` gives it its password and its rights.
        if not User.objects.filter(is_superuser=True).exists():
            self.names.users.add(FIRST_ADMINISTRATOR)
        for section in SECTIONS:
            self._read_section(section, data)
        # Stop here, or each task that names a refused server would be refused as well.
        place.raise_problems()
        self._read_tasks(data, prune, progress)
        place.raise_problems()
        self._check_servers(data)
        self._check_others()
        self._note_dependents()

    def write(self) -> None:
        user = self.names.user
        task_rows = [TaskRows(change, self.names) for change in self.tasks]
        with engine_transaction():
            self._check_others()
            if FIRST_ADMINISTRATOR in self._users_named():
                no_login = {"password": make_password(None)}
                User.objects.get_or_create(username=FIRST_ADMINISTRATOR, defaults=no_login)
            for section, row, stored, change in self.rows:
                section.write(row, stored)
                audit.record(user, change.action, row.instance, change.difference)
                scrub_entry(stored.instance if stored else None, row.instance, user)
            rewritten = {each.stored.row.pk for each in self.tasks if each.stored}
            delete_tasks(list(self.deleted.values()), user, rewritten)
            write_rows(task_rows, user)
            for before, server in self._changed_servers():
                after_server_changed(before, server, user, self.task_names)
            if any(isinstance(row.instance, Pool) for _section, row, *_rest in self.rows):
                edits.pools_saved()

    def _check_others(self) -> None:
        """The checks that depend on what else is stored, and so are repeated under the lock."""
        check_graph(self.tasks, self.deleted, self.names)
        but = {each.parsed.name for each in self.tasks if "uses" in each.keys} | self.deleted.keys()
        for section, row, stored, change in self.rows:
            is_resized = stored and isinstance(row.instance, Pool)
            if is_resized and (why := why_size_is_too_small(change.name, row.instance.size, but)):
                self.places[section.key, change.name].at("size").refuse(why)
        self.place.raise_problems()

    def _changed_servers(self) -> Iterator[tuple[Server, Server]]:
        for _section, row, stored, _change in self.rows:
            if stored and isinstance(row.instance, Server):
                yield stored.instance, row.instance

    def _check_servers(self, data: Definition) -> None:
        """Check changed servers against the tasks and projects that the file does not name."""
        places = {name: here for name, _entry, here in self._named(data, "servers", "name")}
        tasks = self.task_names | self.deleted.keys()
        for before, server in self._changed_servers():
            if refusal := why_type_cannot_change(before, server, tasks, self._project_names(data)):
                places[server.name].at("type").refuse(refusal)
            for note in lost_secrets(before, server, tasks)[1]:
                places[server.name].note(note)

    def _note_dependents(self) -> None:
        """Note what the changes mean for the tasks that the file does not name."""
        settled = self.task_names | self.deleted.keys()
        note_neighbours(self.tasks, self.names, settled)
        note_redated(self.tasks, self.names)
        note_waits(self.tasks, self.deleted, self.names, settled)
        for section, row, stored, change in self.rows:
            notes = notes_on_change(stored.instance, row.instance, settled) if stored else []
            if stored and isinstance(row.instance, Project):
                notes += notes_on_day_starts(stored.instance, row.instance, self.names, settled)
            for note in notes:
                self.places[section.key, change.name].note(note)

    def _project_names(self, data: Definition) -> set[str]:
        return {name for name, _entry, _here in self._named(data, "projects", "name")}

    def _users_named(self) -> set[str]:
        parts = [row.parts for _section, row, _stored, _change in self.rows]
        rules = [rule for change in self.tasks for rule in change.parsed.reports]
        rules += [rule for each in parts for rule in each.get("reports", ())]
        members = [member for each in parts for member in each.get("members", ())]
        recipients = {name for rule in rules for name in rule.get("users", ())}
        return recipients | {name for kind, name, _role in members if kind == "user"}

    def _named(
        self, data: Definition, key: str, identifier: str
    ) -> Iterator[tuple[str, Any, ErrorPath]]:
        """The entries with their names. A missing or bad name is left for the form to refuse."""
        first: dict[str, ErrorPath] = {}
        for entry, here in entries(data, key, self.place, MAX_TASKS):
            name = entry_name(entry, identifier)
            if name and first.setdefault(name, here) is not here:
                refuse_twin(name, Problem(first[name].path, "").place, here.at(identifier))
            else:
                yield name, entry, here

    def _read_section(self, section: Section[Any], data: Definition) -> None:
        known = len(self.place.problems)
        for name, entry, here in self._named(data, section.key, section.identifier):
            instance = section.model._default_manager.filter(**{section.identifier: name}).first()
            stored = section.load(instance) if instance else None
            if stored and here.path in self.imported and section.outlasts_import(stored):
                text = _("The %s exists, and stays as it is, since this file says “imported”.")
                here.note(text % section.noun)
                self.unchanged += 1
                continue
            if not self.names.is_administrator:
                if not (stored and self._is_seen_unchanged(section, entry, stored)):
                    text = _("Only an administrator may do this.")
                    raise EntryDenied(here.path, f"{quoted(name)}: {text}")
                self.unchanged += 1
                continue
            self.places[section.key, name] = here
            given = mapping(entry, section.keys, here)
            if given is None or not (row := section.read(given, stored, self.names, here)):
                continue
            if difference := section.difference(stored, row):
                before = section.definition(stored) if stored else {}
                for path, refusal in refusals_of_entry(before, section.definition(row)).items():
                    here.at(*path).refuse(refusal)
                change = Change("update" if stored else "create", section.noun, name, difference)
                self.changes.append(change)
                self.rows.append((section, row, stored, change))
            else:
                self.unchanged += 1
        if len(self.place.problems) == known:
            places = {name: here for (key, name), here in self.places.items() if key == section.key}
            section.connect(self.names, places)

    def _is_seen_unchanged(self, section: Section[Any], entry: Any, stored: Row[Any]) -> bool:
        """For a user who may not edit the entry. Its problems could name what is hidden."""
        unsaid = ErrorPath()
        with suppress(DefinitionError):
            given = mapping(entry, section.keys, unsaid)
            if given and section.may_compare(given, stored, self.names):
                row = section.read(given, stored, self.names, unsaid)
                return bool(row and not unsaid.problems and not section.difference(stored, row))
        return False

    def _read_tasks(self, data: Definition, prune: bool, progress: Progress) -> None:
        names = self.names
        named = list(self._named(data, "tasks", "name"))
        self.task_names = {name for name, _entry, _here in named if name}
        visible = Task.objects.visible_to(names.user)
        stored: dict[str, StoredTask] = {}
        for some in batches(sorted(self.task_names & names.tasks.keys())):
            stored |= load_tasks(visible.filter(name__in=some))
        names.expect_tasks(self.task_names - stored.keys())
        names.planned_projects = {
            name: entry["project"].strip()
            for name, entry, _here in named
            if name and isinstance(entry.get("project"), str)
        }
        projects = self._project_names(data)
        for done, (name, entry, here) in enumerate(named):
            progress(done, len(named))
            with _denials_at(here, name):
                change = plan_task(entry, stored.get(name), names, here)
            if change:
                projects.add(change.parsed.project)
                self._refuse_import_over_active(change)
                self._add(change)
        progress(len(named), len(named))
        if prune:
            self._prune(projects)

    def _refuse_import_over_active(self, change: TaskChange) -> None:
        was_active = change.stored and change.stored.row.active
        if was_active and "active" in change.keys and change.place.path in self.imported:
            text = _(
                "%s is an active task, which this import would replace and deactivate. Rename or "
                "remove this entry. If that is meant, remove “imported” from the file."
            )
            change.place.at("name").refuse(text % quoted(change.parsed.name))

    def _add(self, change: TaskChange) -> None:
        self.references.add(change)
        if not change.difference:
            self.unchanged += 1
            return
        self.tasks.append(change)
        action: Literal["create", "update"] = "update" if change.stored else "create"
        difference = scrubbed_difference(change, change.difference_as_seen_by(self.names))
        self.changes.append(Change(action, "task", change.parsed.name, difference))

    def _prune(self, projects: set[str]) -> None:
        within = Task.objects.visible_to(self.names.user).filter(project__name__in=projects)
        pruned = [
            pk for pk, name in within.values_list("pk", "name") if name not in self.task_names
        ]
        for ids in batches(pruned):
            self.deleted |= load_tasks(Task.objects.filter(pk__in=ids))
        for name, stored in sorted(self.deleted.items()):
            with _denials_at(self.place, name):
                require(self.names, Permission.EDIT, stored.row.project)
                require_to_weaken(self.names.user, [stored.row])
            self.changes.append(Change("delete", "task", name, {}))
        self.references.check_pruning(self.deleted, self.task_names, self.names.user, self.place)
