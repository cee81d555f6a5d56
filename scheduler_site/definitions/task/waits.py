"""Reading `waits_for`. What depends on the awaited tasks is checked in `saving/wait_rules.py`."""

from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.cleaning import clean_fields, fields_of
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition, entries, mapping, name_at, quoted
from scheduler_site.definitions.task.batch_forms import FileWaitForm, TaskWaitForm
from scheduler_site.definitions.task.launch import WATCH_SERVERS
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask, ParsedWait, WaitEntry
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.definitions.task.visibility import with_hidden
from tasks.models import Permission
from tasks.models.wait import MAX_WAITS

ANY = "any"


def read_waits(
    data: Definition,
    parsed: ParsedTask,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> list[WaitEntry]:
    before = stored.waits if stored else []
    if not data.get("waits_for") and not before:
        return []
    reader = _Reader(parsed, stored, names)
    given = [reader.entry(*each) for each in entries(data, "waits_for", place, MAX_WAITS)]
    waits = with_hidden(
        [entry for entry in given if entry],
        before,
        lambda entry: any(names.hides_awaited(wait.task) for wait in entry),
    )
    if sum(map(len, waits)) > MAX_WAITS:
        place.at("waits_for").refuse(_("A task may wait for at most %d things.") % MAX_WAITS)
    return waits


class _Reader:
    def __init__(self, parsed: ParsedTask, stored: StoredTask | None, names: LookupContext) -> None:
        self.parsed, self.stored, self.names = parsed, stored, names
        self.project = names.projects[parsed.project]
        before = stored.all_waits if stored else []
        self.deleted = {wait.task: wait.deleted_id for wait in before if wait.deleted_id}
        self.servers = {wait.server for wait in before}

    def entry(self, entry: Any, place: ErrorPath) -> WaitEntry:
        if not (isinstance(entry, dict) and ANY in entry):
            found = [self.wait(entry, place)]
        else:
            mapping(entry, [ANY], place)
            if not entry[ANY]:
                place.at(ANY).refuse(_("List the tasks or files of which one is enough."))
            found = [self.wait(*each) for each in entries(entry, ANY, place, MAX_WAITS)]
        return tuple(wait for wait in found if wait)

    def wait(self, entry: Any, place: ErrorPath) -> ParsedWait | None:
        known, wait = len(place.problems), None
        if isinstance(entry, str):
            wait = self._for_task({"task": entry}, place)
        elif isinstance(entry, dict) and ANY in entry:
            place.at(ANY).refuse(_("An “any” cannot hold another. List all in the outer one."))
        elif not isinstance(entry, dict) or ("task" in entry) == ("file" in entry):
            place.refuse(_("Give a task's name, or one of the keys “task”, “file” and “any”."))
        else:
            wait = (self._for_task if "task" in entry else self._for_file)(entry, place)
        if wait is None or len(place.problems) > known:
            return None
        self.parsed.wait_places[wait] = place
        return wait

    def _for_task(self, entry: Definition, place: ErrorPath) -> ParsedWait | None:
        given = mapping(entry, fields_of(TaskWaitForm), place) or {}
        wait = ParsedWait(**_set(clean_fields(TaskWaitForm, given, place)))
        name, names = wait.task, self.names
        # A task that waits for itself keeps doing so when this edit renames it.
        if name == self.parsed.name or (self.stored and name == self.stored.name):
            return replace(wait, task=self.parsed.name)
        # A wait for a deleted task may stay, so that the waiter can be edited. It moves to a new
        # task of that name, unless this user may change nothing but the schedules.
        stays = name not in names.tasks or not names.may(Permission.EDIT, self.project.pk)
        if name in self.deleted and stays and not names.hides_awaited(name):
            return replace(wait, deleted_id=self.deleted[name])
        if name and name not in names.tasks:
            place.at("task").refuse(_("There is no task named %s.") % quoted(name))
        return wait

    def _for_file(self, entry: Definition, place: ErrorPath) -> ParsedWait:
        given = mapping(entry, [*fields_of(FileWaitForm), "server"], place) or {}
        if server := name_at(given, "server", place):
            used = server if server in self.servers else ""
            here = place.at("server")
            server = self.names.checked_server(server, WATCH_SERVERS, self.project, used, here)
        return ParsedWait(server=server, **_set(clean_fields(FileWaitForm, given, place)))


def _set(cleaned: Definition) -> Definition:
    return {key: value for key, value in cleaned.items() if value is not None}
