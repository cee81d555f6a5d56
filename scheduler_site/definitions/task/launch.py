"""Reading when a task is launched: its schedules and its watch."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.recurrences import Rule
from calendars.rules import RULE_KEYS, clean_rule, flags
from scheduler_site.definitions.parsing.cleaning import fields_of, valid_form
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.secrets import given_secret, refuse_secret_for_new_host
from scheduler_site.definitions.parsing.shapes import (
    Definition,
    entries,
    mapping,
    name_at,
    quoted,
    text,
)
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import (
    ParsedParameter,
    ParsedSchedule,
    ParsedTask,
    ParsedWatch,
    with_defaults,
)
from scheduler_site.definitions.task.part_forms import MAX_VALUE, WatchForm
from scheduler_site.definitions.task.stored import StoredTask
from servers.models import Server
from tasks import values
from tasks.engine.controls import rescheduling
from tasks.models import Parameter, Project, Watch

MAX_SCHEDULES = 100
WATCH_SERVERS = (Server.Type.FTP.value, Server.Type.FTPS.value, Server.Type.SSH.value)
DEFAULT_CHECKS = {"every": "1m"}


def read_schedules(
    data: Definition,
    parsed: ParsedTask,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> list[ParsedSchedule]:
    if data.get("watch") and not data.get("schedules"):
        data = {"schedules": [DEFAULT_CHECKS]}
    zone, on_closed_day = parsed.zone, parsed.options["on_closed_day"]
    # A cron whose years have run out since must not block every edit of its task.
    since = stored.row.created_at if stored else None
    schedules = []
    for entry, here in entries(data, "schedules", place, MAX_SCHEDULES):
        given = mapping(entry, [*RULE_KEYS, "parameters"], here)
        if given is None or len(given) < len(entry):
            continue
        overrides = _overrides(
            given.pop("parameters", None) or {}, parsed, names, here.at("parameters")
        )
        try:
            rule = clean_rule(given, zone, since)
        except ValidationError as error:
            here.refuse_for(error)
            continue
        days, day_starts = names.days(parsed.calendar), names.day_starts(parsed)
        for flag in flags(rule, zone, timezone.now(), days, on_closed_day, day_starts):
            here.note(flag)
        schedules.append(ParsedSchedule(rule=rule, parameters=overrides))
    secret_names = parsed.secret_names
    if stored:
        _carry_over(schedules, parsed, stored)
    for schedule in schedules:
        overrides = schedule.parameters
        schedule.parameters = {
            name: value for name, value in overrides.items() if value or name not in secret_names
        }
    return schedules


def anchors_after_saving(
    rules: Sequence[Rule], stored: StoredTask | None, now: datetime
) -> list[datetime]:
    if stored is None:
        return rescheduling.anchors(rules, [], None, now)
    return rescheduling.anchors(rules, stored.schedule_rows, stored.row, now)


def _overrides(
    given: Any, parsed: ParsedTask, names: LookupContext, place: ErrorPath
) -> dict[str, str]:
    if not isinstance(given, dict):
        place.refuse(_("Give variables with their values, such as {region: south}."))
        return {}
    variables = _variables(parsed)
    overrides = {}
    for name, value in given.items():
        here = place.at(name[:100])
        if name not in variables:
            here.refuse(
                _("The task has no variable %s, and nothing else can be set.") % quoted(name)
            )
            continue
        secret = variables[name].holds_secret
        value = given_secret(value, names.user, here) if secret else text(value, here)
        if value is None:
            continue
        if len(value) > MAX_VALUE:
            here.refuse(_("A value may have at most %s characters.") % f"{MAX_VALUE:,}")
        try:
            values.parse(variables[name], value, timezone.now())
        except ValidationError as error:
            here.refuse_for(ValidationError(error.messages))
        overrides[name] = value
    return overrides


def _variables(parsed: ParsedTask) -> dict[str, ParsedParameter]:
    return {
        each.name: each for each in parsed.parameters if each.source == Parameter.Source.VARIABLE
    }


def _carry_over(schedules: list[ParsedSchedule], parsed: ParsedTask, stored: StoredTask) -> None:
    """Match each schedule with a stored one, to keep its timing and any secrets left out."""

    def shown(schedule: ParsedSchedule) -> dict[str, str]:
        return {name: text for name, text in schedule.parameters.items() if name not in hidden}

    hidden = parsed.secret_names | stored.secret_names
    secret_variables = parsed.secret_names & _variables(parsed).keys()
    new, old = dict(enumerate(schedules)), dict(enumerate(stored.schedules))
    for overrides_too in (True, False):
        for index, schedule in list(new.items()):
            for position, match in old.items():
                if match.rule == schedule.rule and (
                    not overrides_too or shown(match) == shown(schedule)
                ):
                    schedule.stored_id = match.stored_id
                    _keep_secrets(new.pop(index), old.pop(position), secret_variables)
                    break
    if len(new) == len(old):
        # As many rules were added as removed, so treat them as edits and keep their secrets.
        for schedule, match in zip(new.values(), old.values(), strict=True):
            _keep_secrets(schedule, match, secret_variables)


def _keep_secrets(schedule: ParsedSchedule, stored: ParsedSchedule, secret_names: set[str]) -> None:
    kept = {name: text for name, text in stored.parameters.items() if name in secret_names}
    schedule.parameters = kept | schedule.parameters


def read_watch(
    data: Definition,
    project: Project,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> ParsedWatch | None:
    if not data.get("watch"):
        return None
    place = place.at("watch")
    given = mapping(data["watch"], ["server", *fields_of(WatchForm)], place)
    if given is None:
        return None
    before = stored.watch if stored else None
    name, server = name_at(given, "server", place), ""
    if name:
        used = before.server if before else ""
        server = names.checked_server(name, WATCH_SERVERS, project, used, place.at("server"))
    password = given_secret(given.get("password"), names.user, place.at("password"))
    form = valid_form(WatchForm, given | {"password": password or ""}, place)
    if form is None:
        return None
    watch = ParsedWatch(server=server, **with_defaults(Watch, WatchForm, form.cleaned_data))
    if not name and (watch.user or watch.password):
        place.at("user" if watch.user else "password").refuse(_("A local folder needs no login."))
    lost_its_user = before and before.user and not watch.user
    if password is None and server and before and before.password and not lost_its_user:
        if server != before.server or name in names.moved_servers:
            refuse_secret_for_new_host(place.at("password"))
        watch = replace(watch, password=before.password)
    return watch
