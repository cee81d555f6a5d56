"""Notes on the parts of a valid definition that will probably not work as intended.

These are notes and not refusals: what is missing may be made a minute later.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import time
from difflib import get_close_matches

from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.rules import describe
from calendars.zones import format_moment
from reports import placeholders as report_placeholders
from reports.rules import ReportDefinition
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import NAMES_SHOWN, Definition, quoted
from scheduler_site.definitions.task.clashes import clashes
from scheduler_site.definitions.task.launch import anchors_after_saving
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.definitions.task.visibility import task_named_by
from tasks import access, placeholders, plugins
from tasks.models import Dependency, Parameter, Permission, Property, Task
from tasks.models.task import GROUP

#: What an attempt is given besides its parameters.
RUN_VARIABLES = frozenset(placeholders.BUILT_IN_NAMES)
#: Looking for the nearest property is slow, and a big file may lack one in every task.
_NOTES_WITH_HINTS = 100


def add_notes(
    parsed: ParsedTask, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> None:
    _note_properties(parsed, names, place)
    _note_conditions(parsed, names, place)
    _note_schedules(parsed, stored, names, place)
    _note_lost_runs(parsed, stored, names, place)
    _note_deleted_waits(parsed)
    if parsed.is_group:
        _note_members(parsed, place.at(GROUP))
    elif names.may(Permission.VIEW_COMMANDS, names.projects[parsed.project].pk):
        _note_work(parsed, stored, place.at(parsed.type))
    for index, rule in enumerate(parsed.reports):
        _note_report_wording(rule, parsed, place.at("reports", index))


def _note_properties(parsed: ParsedTask, names: LookupContext, place: ErrorPath) -> None:
    project = names.projects[parsed.project]
    for index, parameter in enumerate(parsed.parameters):
        key = parameter.value
        if parameter.source != Parameter.Source.PROPERTY or key in names.properties:
            continue
        is_in_environment = Property.variable_for(key) in os.environ
        if access.is_granted(project, "properties", key) and not is_in_environment:
            text = _("There is no property %s: the task fails, unless its worker sets one.")
            keys = names.properties if len(place.notes) < _NOTES_WITH_HINTS else {}
            granted = [each for each in keys if access.is_granted(project, "properties", each)]
            place.at("parameters", index, "value").note(text % quoted(key) + _hint(key, granted))


def _note_conditions(parsed: ParsedTask, names: LookupContext, place: ErrorPath) -> None:
    project = names.projects[parsed.project]
    for phase, index, condition in parsed.conditions_before:
        here, other = place.at(phase, index), task_named_by(condition)
        _note_needed_parameters(condition, parsed, here)
        if not other or other == parsed.name or names.hides(other):
            continue
        if other not in names.tasks:
            here.note(_("There is no task %s, so this one is always skipped.") % quoted(other))
        elif not project.unrestricted and names.project_of(other) not in (None, project.name):
            text = _(
                "%s is in another project, where no condition looks, so this is always skipped."
            )
            here.note(text % quoted(other))
    for index, condition in enumerate(parsed.postconditions):
        _note_needed_parameters(condition, parsed, place.at("postconditions", index))


def _note_needed_parameters(condition: Definition, parsed: ParsedTask, place: ErrorPath) -> None:
    for key, settings in condition.items():
        # `only_if` is checked once, before there are any items.
        given = RUN_VARIABLES if "only_if" in place.path else _given_to_work(parsed)
        for name in _unknown(plugins.conditions()[key].parameters_needed(settings), parsed, given):
            place.note(_missing_parameter_note(name, parsed))


def _note_schedules(
    parsed: ParsedTask, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> None:
    if parsed.launch != Task.Launch.SCHEDULED:
        return
    if stored and stored.watch:
        times = "; ".join(describe(each.rule).rstrip(".") for each in parsed.schedules)
        place.at("schedules").note(
            _("It has stopped watching its folder, and runs at every due time instead: %s.") % times
        )
    if parsed.options["overlap"] != Task.Overlap.SKIP or not any(
        each.parameters for each in parsed.schedules
    ):
        return
    now = timezone.now().replace(microsecond=0)
    anchors = anchors_after_saving([each.rule for each in parsed.schedules], stored, now)
    timetables = [
        (names.timetable(parsed, each.rule, anchor), each.parameters)
        for each, anchor in zip(parsed.schedules, anchors, strict=True)
    ]
    for index, warning in sorted(clashes(timetables, now).items()):
        place.at("schedules", index).note(warning)


def _note_lost_runs(
    parsed: ParsedTask, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> None:
    is_scheduled = parsed.launch == Task.Launch.SCHEDULED
    if not (is_scheduled and parsed.calendar) or names.day_starts(parsed) == time.min:
        return
    now, rules = timezone.now().replace(microsecond=0), [each.rule for each in parsed.schedules]
    anchors = anchors_after_saving(rules, stored, now)
    for index, (rule, anchor) in enumerate(zip(rules, anchors, strict=True)):
        if due := names.lost_run(parsed, rule, anchor, now):
            text = _(
                "Its run at %(at)s is skipped, since it belongs to the business date before, which "
                "is closed (%(why)s). The days of a “times” schedule are business dates."
            )
            words = {"at": format_moment(due.at, parsed.zone), "why": due.closed_for}
            place.at("schedules", index).note(text % words)


def _note_deleted_waits(parsed: ParsedTask) -> None:
    for wait, place in parsed.wait_places.items():
        if wait.deleted_id:
            place.note(_("%s is deleted, so this wait is never met.") % quoted(wait.task))


def _note_members(parsed: ParsedTask, place: ErrorPath) -> None:
    if not any(link.kind == Dependency.Kind.MEMBER for link in parsed.links):
        place.note(_("This group has no members, so it runs nothing of its own."))


def _note_work(parsed: ParsedTask, stored: StoredTask | None, place: ErrorPath) -> None:
    needed = plugins.actions()[parsed.type].parameters_needed(parsed.config | parsed.config_secrets)
    if needed is not None:
        for name in _unknown(needed, parsed, _given_to_work(parsed)):
            place.note(_missing_parameter_note(name, parsed))
    elif stored:
        # A shell variable may be set anywhere, so warn only of one that used to be a parameter.
        before = [each.name for each in stored.parameters]
        for name in _unknown(before, parsed, _given_to_work(parsed)):
            if any(re.search(rf"\$\{{?{name}\b", text) for text in _texts(parsed.config)):
                place.note(_("It still reads $%s, which is no parameter any more.") % name)


def _note_report_wording(rule: ReportDefinition, parsed: ParsedTask, place: ErrorPath) -> None:
    reserved = report_placeholders.RESERVED_NAMES
    for key in ("title", "message"):
        found = report_placeholders.PLACEHOLDER.findall(rule.get(key, ""))
        for name in _unknown(found, parsed, reserved):
            text = _("%s is no parameter, so the report shows it as it is typed.")
            known = [*reserved, *parsed.parameter_names]
            place.at(key).note(text % quoted(f"${{{name}}}") + _hint(name, known))


def _given_to_work(parsed: ParsedTask) -> Collection[str]:
    return RUN_VARIABLES | {parsed.fan_out.item_name} if parsed.fan_out else RUN_VARIABLES


def _unknown(found: Iterable[str], parsed: ParsedTask, others: Collection[str] = ()) -> list[str]:
    known = parsed.parameter_names
    unknown = dict.fromkeys(name for name in found if name not in known and name not in others)
    return list(unknown)[:NAMES_SHOWN]


def _missing_parameter_note(name: str, parsed: ParsedTask) -> str:
    text = _("%s is no parameter, so every attempt fails.") % quoted(f"${{{name}}}")
    return text + _hint(name, [*RUN_VARIABLES, *parsed.parameter_names])


def _hint(word: str, known: Collection[str]) -> str:
    near = get_close_matches(word[:100], known, n=1)
    return " " + _("Did you mean %s?") % quoted(near[0]) if near else ""


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for each in value.values():
            yield from _texts(each)
