"""From one task's definition to a `ParsedTask`: every check that needs no other task."""

from functools import cache
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from reports.rules import SECRET_KEYS, ReportDefinition, clean_reports
from scheduler_site.definitions.parsing.cleaning import clean_fields, fields_of
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.secrets import given_secret
from scheduler_site.definitions.parsing.shapes import (
    Definition,
    entries,
    mapping,
    name_at,
    quoted,
    text,
)
from scheduler_site.definitions.task import fan_out, launch, outputs, parameters, waits, work
from scheduler_site.definitions.task.approval import read_approval
from scheduler_site.definitions.task.attaching import check_attachments
from scheduler_site.definitions.task.batch_keys import BATCH_KEYS, keys_kept_by_plug_ins
from scheduler_site.definitions.task.becoming import check_become
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.notes import add_notes
from scheduler_site.definitions.task.outside_jobs import check_outside_job
from scheduler_site.definitions.task.parsed import Link, ParsedTask, with_defaults
from scheduler_site.definitions.task.part_forms import DependencyForm
from scheduler_site.definitions.task.required_variables import check_own_launches
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.definitions.task.task_forms import TaskForm
from scheduler_site.definitions.task.visibility import with_hidden
from scheduler_site.definitions.task.wait_checks import check_own_waits
from tasks import plugins
from tasks.engine.queries import GATE_FIELDS
from tasks.models import Dependency, Permission, Project, Task
from tasks.models.project import DEFAULT_PROJECT
from tasks.models.task import GROUP

_PARTS = (
    "project",
    "server",
    "calendar",
    "for_each",
    "only_if",
    "preconditions",
    "postconditions",
    "parameters",
    "schedules",
    "watch",
    "waits_for",
    "approval",
    "dependencies",
    "reports",
)


def read_task(
    entry: Any, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> ParsedTask | None:
    """`entry` has been through `as_typed`. None if it has a problem."""
    known = len(place.problems)
    data = mapping(entry, task_keys(), place)
    if data is None:
        return None
    kept = keys_kept_by_plug_ins(data)
    own = {key: value for key, value in data.items() if key not in kept}
    cleaned = clean_fields(TaskForm, own, place)
    options = with_defaults(Task, TaskForm, cleaned)
    if stored and not data.get("active"):
        options["active"] = stored.options["active"]
    project = _project(data, stored, names, place)
    if project is None:
        return None
    parsed = ParsedTask(options, project.name)
    parsed.gates = {key: value for key, value in cleaned.items() if key in GATE_FIELDS and value}
    parsed.wait_until = cleaned.get("wait_until")
    parsed.calendar = _calendar(data, names, place)

    parsed.parameters = parameters.read_parameters(data, parsed.name, stored, names, place)
    parsed.type = work.read_type(data, place)
    if parsed.type:
        inline = _inline_keys()
        beside = [key for key in data if key in inline and key not in (*BATCH_KEYS, parsed.type)]
        _refuse_keys_of_other_types(beside, parsed, place)
        work.read_server(data, parsed, stored, names, place)
    parsed.schedules = launch.read_schedules(data, parsed, stored, names, place)
    if parsed.type:
        work.read_settings(data, parsed, stored, names, place)
        parameters.add_maintain_parameters(parsed, stored, names, place)
        parameters.check_use(parsed, names, place)
        outputs.check_declared(parsed, place)
        if parsed.is_group and options["expected"]:
            place.at("expected").refuse(_("A group takes as long as its members. Set it on them."))
        parsed.fan_out = fan_out.read_fan_out(own, parsed, names, place)
    parsed.only_if = work.read_conditions(own, "only_if", stored, names, place)
    parsed.waits = waits.read_waits(own, parsed, stored, names, place)
    read_approval(own, parsed, stored, names, place)
    parsed.preconditions = work.read_conditions(data, "preconditions", stored, names, place)
    parsed.postconditions = work.read_conditions(data, "postconditions", stored, names, place)
    parsed.watch = launch.read_watch(data, project, stored, names, place)
    if parsed.schedules:
        parsed.launch = Task.Launch.FILE if parsed.watch else Task.Launch.SCHEDULED
    check_outside_job(parsed, place)
    _read_links(data, parsed, stored, names, place)
    before = stored.reports if stored else []
    parsed.reports = read_reports(data, project, before, names, place)
    # A part that was refused is missing from `parsed`, and would only be refused again.
    if len(place.problems) == known:
        check_own_waits(parsed, names, place)
        check_become(parsed, stored, names, place.at("become"))
        check_attachments(parsed, names, place.at("reports"))
        check_own_launches(parsed, place)
    if len(place.problems) > known:
        return None
    add_notes(parsed, stored, names, place)
    return parsed


def read_reports(
    data: Definition,
    project: Project,
    stored: list[ReportDefinition],
    names: LookupContext,
    place: ErrorPath,
) -> list[ReportDefinition]:
    items = []
    for entry, here in entries(data, "reports", place):
        for key in entry.keys() & SECRET_KEYS if isinstance(entry, dict) else ():
            entry = entry | {key: given_secret(entry[key], names.user, here.at(key))}
        items.append(entry)
    if not items:
        return []
    try:
        return clean_reports(items, names.report_choices(project), stored)
    except ValidationError as error:
        for where, messages in error.message_dict.items():
            index, _dot, key = where.partition(".")
            place.at("reports", int(index)).refuse_for(ValidationError({key: messages}))
        return []


def _refuse_keys_of_other_types(keys: list[str], task: ParsedTask, place: ErrorPath) -> None:
    own = () if task.is_group else plugins.actions()[task.type].inline_fields
    for key in (key for key in keys if key not in own):
        place.at(key).refuse(_("A task of type %s does not take this key.") % task.type)


def task_keys() -> dict[str, None]:
    """All keys that a task may have, in order."""
    return _keys((*work.type_keys(), *sorted(_inline_keys())))


def _inline_keys() -> set[str]:
    return {key for action in plugins.actions().values() for key in action.inline_fields}


@cache
def _keys(of_types: tuple[str, ...]) -> dict[str, None]:
    return dict.fromkeys([*fields_of(TaskForm), *_PARTS, *of_types])


def _calendar(data: Definition, names: LookupContext, place: ErrorPath) -> str:
    name = name_at(data, "calendar", place)
    if name and name not in names.calendars:
        place.at("calendar").refuse(_("There is no calendar named %s.") % quoted(name))
        return ""
    return name


def _project(
    data: Definition, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> Project | None:
    """Left out, it is the task's own; for a new task the default one, or the user's only one."""
    name = name_at(data, "project", place) or (stored.project if stored else "")
    if not name:
        editable = [each.name for each in names.editable]
        if DEFAULT_PROJECT not in editable and len(editable) != 1:
            place.at("project").refuse(_("Name a project in which you may edit."))
            return None
        name = DEFAULT_PROJECT if DEFAULT_PROJECT in editable else editable[0]
    project = names.projects.get(name)
    if project is None or not names.may(Permission.VIEW, project.pk):
        place.at("project").refuse(_("There is no project named %s.") % quoted(name))
        return None
    return project


def _read_links(
    data: Definition,
    parsed: ParsedTask,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> None:
    given: list[tuple[Link, ErrorPath]] = []
    if parsed.is_group and isinstance(data[GROUP], dict):
        for entry, here in entries(data[GROUP], "members", place.at(GROUP)):
            if isinstance(entry, str):
                given.append((Link(entry.strip(), Dependency.Kind.MEMBER), here))
            else:
                text(entry, here)
    for entry, here in entries(data, "dependencies", place):
        keys = mapping(
            {"task": entry} if isinstance(entry, str) else entry, fields_of(DependencyForm), here
        )
        cleaned = {} if keys is None else clean_fields(DependencyForm, keys, here)
        kind = Dependency.Kind.BLOCKING if cleaned.get("blocking") else Dependency.Kind.NON_BLOCKING
        if "task" in cleaned:
            given.append((Link(cleaned["task"], kind), here.at("task")))

    before = [
        link
        for link in (stored.links if stored else [])
        if parsed.is_group or link.kind != Dependency.Kind.MEMBER
    ]
    linked = {link.child for link in before}
    for (child, _kind), here in given:
        parsed.link_places.setdefault(child, here)
        if child == parsed.name:
            continue
        if child not in names.tasks:
            here.refuse(_("There is no task named %s.") % quoted(child))
        elif child not in linked and not names.may_launch(child):
            here.refuse(_("Linking %s needs the right to launch it.") % quoted(child))
    links = with_hidden(
        [link for link, _here in given], before, lambda link: names.hides(link.child)
    )
    parsed.links = sorted(links, key=lambda link: link.kind != Dependency.Kind.MEMBER)
