"""When a job runs, for how long and how often: its schedule, timeout and retries."""

import re
from contextlib import suppress
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.durations import format_seconds, parse_seconds
from calendars.rules import clean_rule
from calendars.zones import parse_zone
from scheduler_site.definitions.importers.frame.imported import Job
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.parsing.fields import MAX_SECONDS
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from scheduler_site.definitions.task.task_forms import MAX_RETRIES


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
    return parse_zone(name)


def read_limits(entry: Entry, job: Job, is_referred_to: bool) -> Definition:
    """Rundeck does not retry a job that runs as a step of another."""
    timeout = _seconds(entry["timeout"], job)
    keys: Definition = {"timeout": format_seconds(timeout) if timeout else "none"}
    if is_referred_to:
        return keys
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
    with suppress(ValidationError):
        if (seconds := parse_seconds(duration.text) if duration else 0) <= MAX_SECONDS:
            return seconds
    job.lose(
        duration.place,
        _("The %(key)s %(text)s is no fixed duration, and is left out. Set one.")
        % {"key": duration.key, "text": quoted(duration.text)},
    )
    return 0
