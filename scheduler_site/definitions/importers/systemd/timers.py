"""The `[Timer]` section as schedules."""

from datetime import datetime
from math import ceil
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.durations import Period
from scheduler_site.definitions.importers.matching_times import schedules_for
from scheduler_site.definitions.importers.systemd.calendar_events import parse_calendar_event
from scheduler_site.definitions.importers.systemd.time_spans import parse_time_span
from scheduler_site.definitions.importers.systemd.translation import Translation, about
from scheduler_site.definitions.importers.systemd.unit_files import Setting
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.launch import MAX_SCHEDULES

_REPEATING = {"OnUnitActiveSec": "every", "OnUnitInactiveSec": "delay"}
_ONCE = ("OnBootSec", "OnStartupSec", "OnActiveSec")


def add_schedules(timer: Translation, host_zone: ZoneInfo | None, now: datetime) -> None:
    job, unit = timer.job, timer.unit
    triggers = unit.all("Timer", "OnCalendar", *_REPEATING, *_ONCE)
    rules: list[Definition] = []
    zones: list[ZoneInfo] = []
    for setting in triggers:
        try:
            if len(rules) >= MAX_SCHEDULES:
                raise ValidationError(_("A task can have %d schedules.") % MAX_SCHEDULES)
            if setting.key == "OnCalendar":
                made = _on_calendar(timer, setting, host_zone, zones, now)
                rules += [rule for rule in made if rule not in rules]
            elif setting.key in _REPEATING:
                rules.append(_repeating(timer, setting, triggers))
            else:
                job.warn(setting.place, about(setting, _once_advice(triggers)))
        except ValidationError as error:
            text = _("Not carried over. %s Add a schedule if you need one.") % error.messages[0]
            job.warn(setting.place, about(setting, text))
    if len(rules) > MAX_SCHEDULES:
        text = _("Only its first %d schedules are carried over. Put the rest in a copy.")
        job.warn(unit.place, text % MAX_SCHEDULES)
    if not triggers:
        job.warn(unit.place, _("The timer names no time. Add a schedule."))
    job.task["schedules"] = rules[:MAX_SCHEDULES]
    if unit.is_on("Timer", "Persistent") and zones:
        job.task["missed"] = "latest"
    _note_the_rest(timer)


def _on_calendar(
    timer: Translation,
    setting: Setting,
    host_zone: ZoneInfo | None,
    zones: list[ZoneInfo],
    now: datetime,
) -> list[Definition]:
    """`zones` are those of the events so far, and it adds its own."""
    event = parse_calendar_event(timer.specifiers.text(setting.value))
    zone = event.zone or host_zone or ZoneInfo(settings.TIME_ZONE)
    if zones and zones[0].key != zone.key:
        raise ValidationError(_("A task has one time zone, and this one's is %s.") % zones[0].key)
    made = schedules_for(event.times, zone, now, makes_up_skipped=False)
    if not made.rules:
        raise ValidationError(_("It has no due time left."))
    if made.difference:
        timer.job.warn(setting.place, about(setting, made.difference))
    if event.zone or host_zone:
        timer.job.task["time_zone"] = zone.key
    zones.append(zone)
    return made.rules


def _repeating(timer: Translation, setting: Setting, triggers: list[Setting]) -> Definition:
    exact = parse_time_span(timer.specifiers.text(setting.value))
    period = Period(seconds=max(1, ceil(exact)))
    text = ""
    if period.seconds != exact:
        text = _("It is rounded up to %s. Check that this is often enough.") % str(period)
    elif any(each.key not in _ONCE and each is not setting for each in triggers):
        text = _(
            "systemd counted from every run, also those of the timer's other lines, and so ran "
            "it less often. Keep only the schedules that you need."
        )
    elif len(triggers) == 1:
        text = _(
            "systemd waited until something else had started the service once. The task first "
            "runs when you activate it: give its schedule a start if it should not."
        )
    if text:
        timer.job.warn(setting.place, about(setting, text))
    return {_REPEATING[setting.key]: str(period)}


def _once_advice(triggers: list[Setting]) -> str:
    if any(each.key in _REPEATING for each in triggers):
        return _(
            "The first run is when you activate the task, and a boot starts none. Give its "
            "schedule a start to choose the time."
        )
    return _("A boot or a timer's start is no due time. Leave that run to systemd.")


def _note_the_rest(timer: Translation) -> None:
    job, unit = timer.job, timer.unit
    for key in ("RandomizedDelaySec", "RandomizedOffsetSec"):
        if (setting := unit.last("Timer", key)) and setting.value.rstrip("sminh") != "0":
            text = _("It starts on time, with no random delay. Move the time to spread the load.")
            job.warn(setting.place, about(setting, text))
    for key in ("OnClockChange", "OnTimezoneChange", "WakeSystem"):
        if setting := unit.is_on("Timer", key):
            job.warn(setting.place, about(setting, _("Not carried over. Leave that to systemd.")))
    for key in ("AccuracySec", "FixedRandomDelay", "RemainAfterElapse", "DeferReactivation"):
        if setting := unit.last("Timer", key):
            text = _("Not needed: the task starts on time, unless it is still running.")
            job.remark(setting.place, about(setting, text))
