"""The own times and days of a job that its box or its condition starts.

Such a task can have no schedule. It waits for a small task that has one, and has an `only_if`.
"""

from collections import defaultdict

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported
from scheduler_site.definitions.importers.jil.calendars import Calendars
from scheduler_site.definitions.importers.jil.jobs import JilJob
from scheduler_site.definitions.importers.jil.timing import WEEKDAYS, Timing, add_calendar
from scheduler_site.definitions.importers.jil.waits import Condition
from scheduler_site.definitions.parsing.shapes import Definition, quoted


def limit_start(
    jil: JilJob, timing: Timing, outer: Timing, calendars: Calendars, imported: Imported
) -> None:
    """`outer` has the days of its workflow, and the times of that or of what it follows."""
    place, run = timing.given["date_conditions"].place, timing.given.get("run_calendar")
    starts = outer.times[:1] if jil.outermost.job.task.get("start_when_ready") else outer.times
    own = _own_times(timing, starts)
    is_elsewhere = bool(starts and timing.zone) and timing.zone != outer.clock_zone
    time = next((each for each in own if not starts or each >= starts[0]), own[0] if own else "")
    is_next_day = bool(time and starts and time < starts[0])
    why = ""
    if timing.is_unknown:
        why = _("Its own times are not known. Correct them and import again.")
    elif run and not calendars.dates_of(run):
        why = _("The dates of %s are not in these files. Add their export.") % quoted(run.value)
    elif (is_elsewhere and (timing.times or timing.window)) or (own and len(starts) > 1):
        why = _("Its own times do not fit those of what starts it. Give it a schedule and a wait.")
    elif is_next_day and timing.calendars:
        why = _("Its calendar is for the day after its business date. Give it an “only_if”.")
    if why:
        jil.hold_back(place, why, imported)
        return
    if time:
        _wait_for_time(jil, time, timing, outer, imported)
    # Friday at 02:00 belongs to the workflow that started on Thursday.
    weekdays = [WEEKDAYS[WEEKDAYS.index(day) - is_next_day] for day in timing.weekdays]
    days: Definition = {}
    if not set(outer.weekdays) <= set(weekdays):
        days["weekdays"] = ",".join(weekdays)
    if timing.calendars - outer.calendars:
        days |= {"open": True, **add_calendar(jil, timing, calendars)}
    if days:
        jil.job.task["only_if"] = [{"day": days}]
        jil.job.warn(place, _("On other business dates it is skipped as not needed. Check that."))


def _own_times(timing: Timing, starts: list[str]) -> list[str]:
    """The times that it waits for. None if each of `starts` suits it."""
    if timing.times:
        return [] if starts and set(starts) <= set(timing.times) else timing.times
    is_open = bool(starts) and all(map(timing.is_in_window, starts))
    return [timing.window[0]] if timing.window and not is_open else []


def _wait_for_time(
    jil: JilJob, time: str, timing: Timing, outer: Timing, imported: Imported
) -> None:
    job, place = jil.job, timing.given["date_conditions"].place
    name = imported.names.take(f"{job.name[:150]} ({time})")
    job.steps.append(
        {
            "name": name,
            "description": _("Does nothing but let %s start.") % job.name,
            "group": {"mode": "parallel", "members": []},
            "schedules": [{"times": [time]}],
            "missed": "latest",
            "time_zone": timing.zone or outer.zone,
            "day_starts": outer.times[0] if outer.times and time < outer.times[0] else "",
        }
    )
    jil.wait_for(name)
    if not outer.times:
        text = _("It waits for %s on its business date. After midnight, give that “day_starts”.")
        job.warn(place, text % quoted(name))
    elif outer.zone and not timing.zone:
        text = _("It waits for %s, which is taken to be in the zone of its box. Check that.")
        job.warn(place, text % quoted(name))
    else:
        job.remark(place, _("For its own time it waits for %s. Activate both.") % quoted(name))


def hand_down_days(conditions: dict[JilJob, Condition]) -> None:
    """A skip as not needed counts as a success, so what follows a job must share its days."""
    followers = defaultdict(list)
    for jil, condition in conditions.items():
        is_its_only_start = jil.job.task.get("start_when_ready") and len(condition.entries) == 1
        for first, *others in condition.entries:
            awaited = None if others else first.awaited
            if awaited and (is_its_only_start or awaited.outermost is jil.outermost):
                followers[awaited].append(jil)
    limited = [jil for jil in followers if "only_if" in jil.job.task]
    for jil in limited:
        days = {key: jil.job.task.get(key) for key in ("only_if", "calendar")}
        for follower in followers[jil]:
            task, place = follower.job.task, conditions[follower].place
            if "only_if" not in task:
                task |= days
                limited.append(follower)
                text = _("It is skipped as not needed on the same dates as %s. Check that.")
                follower.job.warn(place, text % quoted(jil.job.title))
            elif any(task.get(key) != value for key, value in days.items()):
                text = _("It runs even on a date on which %s is not needed. Check its “only_if”.")
                follower.job.warn(place, text % quoted(jil.job.title))
