"""An imported task in words, as the preview shows it."""

from collections.abc import Iterator
from datetime import datetime, time
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.clock import TICK
from calendars.rules import clean_rule, describe
from calendars.timetable import Timetable
from calendars.zones import parse_time_of_day, parse_zone
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition, as_typed, listed
from scheduler_site.definitions.sections.calendars import Calendars
from scheduler_site.definitions.task.launch import anchors_after_saving
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.templatetags.screens import clock
from tasks.models import Project

TIMES_SHOWN = 3
VALUE_SHOWN = 100
CODE_SHOWN = 1000


class TaskRow(NamedTuple):
    name: str
    #: With the zone. Empty for a task that has no schedule.
    schedule: str
    command: str
    #: Each is a label and its values, and says whether these are code.
    facts: list[tuple[str, list[str], bool]]


class Preview:
    """Words the tasks of a document that `apply` has accepted."""

    def __init__(self, document: Definition, project: Project) -> None:
        self.project, self.now = project, timezone.now().replace(microsecond=0)
        self.names, place = LookupContext(None), ErrorPath()
        for entry in document.get("calendars", ()):
            Calendars().read(as_typed(entry, place), None, self.names, place)
        self.groups = {
            member: task["name"]
            for task in document["tasks"]
            for member in task.get("group", {}).get("members", ())
        }

    def row(self, task: Definition) -> TaskRow:
        zone = parse_zone(task.get("time_zone") or settings.TIME_ZONE)
        rules = [
            clean_rule({key: it for key, it in each.items() if key != "parameters"}, zone)
            for each in as_typed(task.get("schedules", []), ErrorPath())
        ]
        script = task.get("script", "")
        code = task.get("command") or (script["text"] if isinstance(script, dict) else script)
        group = task.get("group", {})
        times = [clock(at, zone) for at in self._coming(task, rules, zone)]
        mailed = [to for report in task.get("reports", ()) for to in report.get("to", ())]
        facts = [
            (_("Next:"), times, False),
            (_("Calendar:"), _one(task.get("calendar")), False),
            (_("Step of:"), _one(self.groups.get(task["name"])), False),
            (
                _("Steps, all at once:") if group.get("mode") == "parallel" else _("Steps:"),
                _one(listed(group.get("members", []))),
                False,
            ),
            (
                _("Runs on:"),
                _one(task.get("server") or task.get("for_each", {}).get("servers")),
                False,
            ),
            (_("Watches:"), _one(task.get("watch", {}).get("path")), True),
            (_("Waits for:"), [_wait(each) for each in task.get("waits_for", ())], False),
            (_("Variables:"), list(_variables(task)), True),
            (_("Standard input:"), _one(_cut(task.get("stdin", ""), CODE_SHOWN)), True),
            (_("Mails:"), _one(_cut(", ".join(dict.fromkeys(mailed)))), False),
        ]
        if rules:
            schedule = "; ".join(describe(rule).rstrip(".") for rule in rules) + f" ({zone.key})"
        else:
            schedule = _("When its waits are met") if task.get("start_when_ready") else ""
        return TaskRow(
            task["name"], schedule, _cut(code, CODE_SHOWN), [it for it in facts if it[1]]
        )

    def _coming(self, task: Definition, rules: list[dict[str, Any]], zone: Any) -> list[datetime]:
        """Its first runs, if it were activated now."""
        days = self.names.days(task["calendar"]) if "calendar" in task else None
        own = task.get("day_starts")
        starts = parse_time_of_day(own) if own else self.project.day_starts or time.min
        times = []
        for rule, anchor in zip(rules, anchors_after_saving(rules, None, self.now), strict=True):
            table = Timetable(rule, zone, anchor, days, task.get("on_closed_day", "skip"), starts)
            after = self.now - TICK
            for _count in range(TIMES_SHOWN):
                if not (due := table.run_after(after)):
                    break
                times.append(after := due.at)
        return sorted(set(times))[:TIMES_SHOWN]


def _wait(entry: str | Definition) -> str:
    if isinstance(entry, str):
        entry = {"task": entry}
    if "any" in entry:
        return _("one of (%s)") % ", ".join(map(_wait, entry["any"]))
    if "file" in entry:
        text = (
            _("the file %(file)s on %(server)s") if entry.get("server") else _("the file %(file)s")
        )
        return str(text % entry)
    endings = {"failure": _("%s to fail"), "any": _("%s to end")}
    text = endings.get(entry.get("ends", ""), _("%s to succeed")) % str(entry["task"])
    return _("%s on its previous date") % text if entry.get("date") == "previous" else text


def _variables(task: Definition) -> Iterator[str]:
    """As NAME=value, with secrets hidden and long values cut."""
    if "shell" in task:
        yield f"SHELL={task['shell']}"
    for each in task.get("parameters", ()):
        value = _cut(str(each.get("value", "")))
        if each.get("type") == "secret":
            value = _("(secret)")
        elif each.get("source") in ("property", "output"):
            value = _("(from %s)") % value
        elif each.get("required") and not value:
            value = _("(required)")
        yield (
            f"{each['name']}={value}" if value or each.get("source") != "variable" else each["name"]
        )


def _one(text: str | None) -> list[str]:
    return [text] if text else []


def _cut(text: str, most: int = VALUE_SHOWN) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
