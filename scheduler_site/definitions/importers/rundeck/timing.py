"""When a job runs, for how long and how often: its schedule, timeout and retries."""

import re
from functools import lru_cache
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.durations import format_seconds
from calendars.rules import clean_rule
from calendars.zones import parse_zone
from scheduler_site.definitions.importers.frame.imported import Job
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.parsing.fields import MAX_SECONDS
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from scheduler_site.definitions.task.task_forms import MAX_RETRIES

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_TERM = re.compile(r"([0-9]{1,9}+)([smhdwy]?)\s*+")


def read_schedule(entry: Entry, options: dict[str, Definition], job: Job) -> Definition:
    """The task's keys. A schedule that cannot be kept as it is, is left out."""
    schedule, zone_entry = entry["schedule"], entry["timeZone"]
    is_enabled = entry["scheduleEnabled"].is_true(default=True)
    expression = _expression(schedule, job) if schedule else ""
    try:
        zone = _zone(zone_entry.text or settings.TIME_ZONE)
    except ValidationError as error:
        problem, place = " ".join(error.messages), zone_entry.place
        keys = {}
    else:
        problem, place = "", schedule.place
        keys = {"time_zone": zone.key} if zone_entry else {}
    if not expression:
        if problem:
            job.lose(place, problem)
        return keys
    rule = {"cron": expression, "dialect": "quartz"}
    problem = problem or _why_refused(rule, zone)
    if not problem and not is_enabled:
        problem, place = _("It was switched off in Rundeck."), entry["scheduleEnabled"].place
    if not problem and (unset := next(filter(_is_unset, options.values()), None)):
        problem = _("It has no value for %s, which is required.") % unset["name"]
    if problem:
        job.warn(
            place,
            _("The schedule %(cron)s is left out. %(problem)s Add one if the job should have it.")
            % {"cron": quoted(expression), "problem": problem},
        )
        return keys
    return {"schedules": [rule], **keys}


def _why_refused(rule: Definition, zone: ZoneInfo) -> str:
    if len(rule["cron"].split()) < 6:
        return _("Quartz takes six or seven fields.")
    try:
        clean_rule(rule, zone)
    except ValidationError as error:
        return " ".join(error.messages)
    return ""


def _is_unset(option: Definition) -> bool:
    """A secret is entered after the import, so it may be missing until then."""
    return "required" in option and "value" not in option and option.get("type") != "secret"


def _expression(schedule: Entry, job: Job) -> str:
    """As Rundeck hands it to Quartz: a day of the month other than `?` overrides the weekday."""
    if crontab := schedule["crontab"]:
        fields = crontab.text.upper().split()
        if len(fields) < 6:
            return " ".join(fields)
        second, minute, hour, day, month, weekday, year = [*fields, "*"][:7]
    else:
        second, minute, hour = (
            schedule["time"][key].text or "0" for key in ("seconds", "minute", "hour")
        )
        day = schedule["dayofmonth"]["day"].text or "?"
        weekday = schedule["weekday"]["day"].text or "*"
        month, year = (schedule[key].text or "*" for key in ("month", "year"))
    if day != "?":
        if weekday not in ("?", "*"):
            job.remark(
                schedule.place,
                _("As in Rundeck, the weekday %s is ignored, since the day is not “?”.")
                % quoted(weekday),
            )
        weekday = "?"
    fields = [second, minute, hour, day, month, weekday, year]
    return " ".join("".join(each.split()) for each in fields).upper()


def _zone(name: str) -> ZoneInfo:
    # Java's GMT+2 is east of Greenwich. The zones under Etc count the other way.
    if offset := re.fullmatch(r"GMT([+-])0?([0-9]{1,2})(?::?00)?", name):
        name = f"Etc/GMT{'-' if offset[1] == '+' else '+'}{offset[2]}"
    zone = _known_zone(name[:100])
    if isinstance(zone, list):
        raise ValidationError(zone)
    return zone


@lru_cache(maxsize=256)
def _known_zone(name: str) -> ZoneInfo | list[str]:
    """Or why there is none. Finding the nearest name for each of many jobs would take minutes."""
    try:
        return parse_zone(name)
    except ValidationError as error:
        return error.messages


def read_limits(entry: Entry, job: Job) -> Definition:
    timeout = _seconds(entry["timeout"], job)
    keys: Definition = {"timeout": format_seconds(timeout) if timeout else "none"}
    retry = entry["retry"]
    count, delay = (
        (retry["retry"], retry["delay"]) if retry.is_mapping else (retry, entry["retryDelay"])
    )
    retries = count.number(MAX_RETRIES)
    if count and retries is None:
        job.lose(
            count.place,
            _("The retry count %s is no fixed number, so there is no retry. Set retries.")
            % quoted(count.text),
        )
    if retries:
        keys |= {"retries": retries, "retry_delay": format_seconds(_seconds(delay, job))}
    return keys


def _seconds(duration: Entry, job: Job) -> int:
    text = duration.text
    total = sum(int(count) * _SECONDS[unit] for count, unit in _TERM.findall(text))
    if _TERM.sub("", text) or total > MAX_SECONDS:
        job.lose(
            duration.place,
            _("The %(key)s %(text)s is no fixed duration, and is left out. Set one.")
            % {"key": duration.key, "text": quoted(text)},
        )
        return 0
    return total
