"""In a sentence: what became of any moment in a task's schedule."""

from datetime import datetime, timedelta
from itertools import chain

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from calendars.clock import TICK
from calendars.timetable import DueTime, Timetable
from calendars.zones import format_moment
from tasks.details import Detail
from tasks.engine.days.due import DueDates
from tasks.engine.lifecycle import late_causes
from tasks.engine.queries.decisions import decided_about
from tasks.engine.queries.waits import wait_details
from tasks.models import (
    Execution,
    Reason,
    Status,
    SystemSettings,
    Task,
    TaskState,
    Trigger,
    Watch,
)
from tasks.models.execution import is_below
from tasks.models.project import Actor
from tasks.readers import worded_for
from tasks.timetables import coming, timetables

_BY_THE_CLOCK = (Trigger.SCHEDULE, Trigger.CATCH_UP)
_MINUTE = timedelta(minutes=1)


def why(task: Task, moment: datetime | None = None, reader: Actor = None) -> str:
    """Explain what became of this moment in the task's schedule, or else how things stand now.

    No reader means nothing hidden.
    """
    told = _why(task, moment) if moment else _as_it_stands(task, timezone.now())
    moment = moment or timezone.now()
    told = Detail.of(told, _held_back(task, moment, told))
    return worded_for(reader, [Detail.of(told, _decided(task, moment, told))])[0]


def _as_it_stands(task: Task, now: datetime) -> Detail:
    """Its oldest live execution, or else the last thing that happened and what comes next."""
    executions = task.executions.filter(item=None).order_by("pk")
    if live := executions.filter(finished_at=None).first():
        return _describe(live, _time(live.due_at, task))
    if not task.active:
        return _why(task, now)
    if unready := _not_ready(task, now):
        return unready
    due = next(coming(task, now), None)
    return Detail.of(
        _last_news(task, executions.last(), now),
        _about_coming_time(task, due, _time(due.at, task)) if due else "",
    )


def _not_ready(task: Task, now: datetime) -> Detail | None:
    """What keeps a task that starts when ready from being launched for the present date."""
    day = task.business_days.date_of(now)
    if not task.start_when_ready or not DueDates([task.pk]).is_due(task.pk, day):
        return None
    _cause, waits = late_causes.find(task, day, None, now)
    told = _("It has not been launched for %s.") % day
    return Detail.of(told, waits) if waits.sentences else None


def _last_news(task: Task, last: Execution | None, now: datetime) -> Detail | str:
    """Of its last due time, or of its workflow's, unless it has been launched otherwise since."""
    tables = timetables(task) or [
        table for workflow in _workflows_of(task) for table in timetables(workflow)
    ]
    passed = (due.at for table in tables if (due := table.run_until(now)))
    last_due = max((at for at in passed if at >= task.created_at), default=None)
    if last_due and (last is None or last.due_at <= last_due):
        return _why(task, last_due)
    if last:
        return _describe(last, _time(last.due_at, task))
    return _("It has not run yet.") if tables or task.start_when_ready else _why(task, now)


def _decided(task: Task, moment: datetime, told: Detail) -> Detail | str:
    """A hold or a skip of the moment's date, unless an execution has told of it already."""
    decided = decided_about(task, task.business_days.date_of(moment))
    return decided if decided.sentences and decided.sentences[-1].worded() not in str(told) else ""


def _held_back(task: Task, moment: datetime, told: Detail) -> Detail | str:
    """What keeps the task from running since then, unless that has been told already."""
    live = task.executions.filter(finished_at=None, item=None, created_at__lte=moment + _MINUTE)
    if (oldest := live.order_by("pk").first()) is None:
        return ""
    below = Execution.objects.live().filter(is_below(oldest)).light().order_by("pk")
    # Of those that run, only one that is out of touch has anything to tell.
    rows = [oldest, *below.filter(admitted=False)[:1], *below.filter(status=Status.RUNNING)[:1]]
    details = wait_details(rows[:1] if oldest.status == Status.QUEUED else rows)
    waiter = next((row for row in rows if row.pk in details), None)
    if waiter is None or (why := details[waiter.pk]).sentences[0] in told.sentences:
        return ""
    text = _("Execution %(id)d, for %(date)s, is %(status)s.")
    return Detail.of(text % {"id": waiter.pk, "date": waiter.date, "status": waiter.status}, why)


def _why(task: Task, moment: datetime) -> Detail:
    due = _due_within(timetables(task), *_span_of(moment))
    return Detail.of(_what_happened(task, moment, due), _made_up_for(task, due))


def _span_of(moment: datetime) -> tuple[datetime, timedelta]:
    """A moment typed to the minute also stands for a due time within that minute."""
    is_whole_minute = not moment.second and not moment.microsecond
    return moment.replace(microsecond=0), timedelta(seconds=60 if is_whole_minute else 1)


def _due_within(tables: list[Timetable], start: datetime, width: timedelta) -> DueTime | None:
    firsts = (table.after(start - TICK) for table in tables)
    within = [due for due in firsts if due and due.at < start + width]
    return min(within, key=lambda due: due.at, default=None)


def _what_happened(task: Task, moment: datetime, due: DueTime | None) -> Detail | str:
    start, width = _span_of(moment)
    at = due.at if due else start
    when = _time(at, task)
    history = task.executions.filter(item=None)
    exact = Q(due_at__gte=at, due_at__lt=at + (timedelta(seconds=1) if due else width))
    found = history.filter(exact | Q(moved_from=at)).order_by("-pk")
    by_clock = found.filter(trigger__in=_BY_THE_CLOCK)
    if execution := by_clock.exclude(status=Status.SKIPPED).first() or by_clock.first():
        return _describe(execution, _time(execution.moved_from or execution.due_at, task), due)
    periods = task.inactive_periods.filter(Q(ends_at=None) | Q(ends_at__gt=at), starts_at__lte=at)
    if period := periods.first():
        since = _time(period.starts_at, task)
        return _("At %(when)s it was inactive since %(since)s.") % {"when": when, "since": since}
    if due and (told := _about_due_time(task, due, when)):
        return told
    if execution := found.first():
        return _describe(execution, _time(execution.due_at, task))
    spans = history.filter(due_at__lte=at, last_due_at__gte=at, trigger=Trigger.SCHEDULE)
    if span := spans.exclude(schedule_id__in=task.schedules.values("pk")).order_by("-pk").first():
        return _describe(span, _("Any due time of an earlier schedule at %s") % when)
    if not (tables := timetables(task)):
        return _about_unscheduled(task, moment)
    earlier = max((d.at for table in tables if (d := table.run_until(start - TICK))), default=None)
    later = min((d.at for table in tables if (d := table.run_after(start))), default=None)
    nearest = [_time(near, task) for near in (earlier, later) if near]
    if not nearest:
        return _("%s is not a due time, and the task has none.") % when
    return ngettext(
        "%(when)s is not a due time; the nearest is %(nearest)s.",
        "%(when)s is not a due time; the nearest are %(nearest)s.",
        len(nearest),
    ) % {"when": when, "nearest": _(" and ").join(nearest)}


def _made_up_for(task: Task, due: DueTime | None) -> str:
    """The latest backfill, Resume or Run again of a due time."""
    if due is None:
        return ""
    later = task.executions.filter(due_at=due.at, item=None).exclude(trigger__in=_BY_THE_CLOCK)
    if not (execution := later.exclude(status=Status.SKIPPED).light().order_by("-pk").first()):
        return ""
    values = {"id": execution.pk, "status": execution.status}
    values["how"] = _("backfilled") if execution.trigger == Trigger.BACKFILL else _("run again")
    if execution.is_live:
        return _("It is being %(how)s as execution %(id)d, which is %(status)s.") % values
    return _("It was later %(how)s as execution %(id)d, which ended %(status)s.") % values


def _about_unscheduled(task: Task, moment: datetime) -> Detail | str:
    """A step without a record was not reached, and its workflow says why."""
    above = _workflows_of(task)
    start, width = _span_of(moment)
    ran = Execution.objects.filter(task__in=above, due_at__gte=start, due_at__lt=start + width)
    launched = set(ran.values_list("task", flat=True))
    scheduled = [each for each in above if each.launch != Task.Launch.MANUAL]
    candidates = chain(
        (each for each in above if each.pk in launched),
        (each for each in scheduled if _due_within(timetables(each), start, width)),
        scheduled,
    )
    if workflow := next(candidates, None):
        names = {"task": task.name, "workflow": workflow.name}
        told = _("%(task)s is a step of %(workflow)s, which has not launched it for this time.")
        return Detail.of(told % names, f"{workflow.name}:", _why(workflow, moment))
    if task.dependents.exists():
        return _("%s has no schedule: it runs as a step, or when it is launched.") % task.name
    return _("%s has no schedule: it runs only when it is launched.") % task.name


def _workflows_of(task: Task) -> list[Task]:
    """The workflows above the task, nearest first, in its project, which the asker may view."""
    found: dict[Task, None] = {}
    level = [task]
    while level:
        parents = Task.objects.filter(project=task.project_id, dependencies__child__in=level)
        level = [parent for parent in parents.distinct().order_by("name") if parent not in found]
        found |= dict.fromkeys(level)
    return list(found)


def _about_coming_time(task: Task, due: DueTime, when: str) -> str:
    if not due.runs:
        return _("%(when)s falls on a closed day: %(why)s.") % {"when": when, "why": due.closed_for}
    told = _("%s is a due time that is still to come.") % when
    if task.is_paused(due.at):
        until = _time(task.paused_until, task) if task.paused_until else _("someone unpauses it")
        return f"{told} " + _("It will be skipped: the task is paused until %s.") % until
    if task.skip_next_by:
        now = timezone.now()
        first = next(coming(task, max(now, (task.paused_until or now) - TICK)), None)
        if first and first.at == due.at:
            return f"{told} " + _("It will be skipped, as %s has asked.") % task.skip_next_by
    return told


def _about_due_time(task: Task, due: DueTime, when: str) -> Detail | str:
    """Explain a due time that has no execution of its own."""
    if due.at < task.created_at.replace(microsecond=0):
        return _("At %s the task did not exist yet.") % when
    if due.at > timezone.now():
        return _about_coming_time(task, due, when)
    spans = task.executions.filter(due_at__lte=due.at, last_due_at__gte=due.at).order_by("-pk")
    holidays = spans.filter(reason="holiday")
    if span := (spans.exclude(reason="holiday") if due.runs else holidays).first():
        return _describe(span, when, due)
    if not due.runs:
        return _("%(when)s was skipped (holiday): %(why)s.") % {"when": when, "why": due.closed_for}
    if task.schedules.filter(next_due_at__lte=due.at).exists():
        system = SystemSettings.load()
        if system.standby and system.standby_began_at and system.standby_began_at > due.at:
            told = _("%s has not been planned: no worker ran then, and now there is a standby.")
            return told % when
        if system.standby:
            return _("%s has not been planned: the scheduler is on standby.") % when
        return _("%s has not been planned: no worker has run since.") % when
    if watch := Watch.objects.filter(task=task).first():
        checked = _time(watch.checked_at, task) if watch.checked_at else _("never")
        found = watch.problem or _("No new file had settled.")
        return _("%(when)s was a time to check the folder. %(found)s Last checked: %(last)s.") % {
            "when": when,
            "found": found,
            "last": checked,
        }
    if TaskState.objects.filter(task=task, pruned_until__gte=due.at).exists():
        return _("%s is older than what is kept: only that day's tally remains.") % when
    return _("%s is a due time by today's schedule and calendar, but was none then.") % when


def _describe(execution: Execution, when: str, due: DueTime | None = None) -> Detail:
    values = {
        "when": when,
        "id": execution.pk,
        "status": execution.status,
        "reason": execution.reason,
    }
    detail: Detail | str = wait_details([execution]).get(execution.pk) or execution.coded_detail
    if execution.reason == Reason.HOLIDAY and due and due.closed_for:
        detail = _own_holiday(execution, due)
    if execution.status == Status.SKIPPED:
        text = _("%(when)s was skipped (%(reason)s), as execution %(id)d records.")
    elif execution.is_live:
        text = _("%(when)s is execution %(id)d, which is %(status)s.")
    elif execution.moved_from:
        text = _("%(when)s was moved, ran as execution %(id)d and ended %(status)s.")
    else:
        text = _("%(when)s ran as execution %(id)d and ended %(status)s.")
    return Detail.of(text % values, detail)


def _own_holiday(record: Execution, due: DueTime) -> str:
    """Why this day was closed. The detail of a merged record names all of its days."""
    if record.skip_count == 1 and not record.skip_count_is_partial:
        return record.detail
    if due.moved_to:
        moved = f"{due.closed_for}: moved to {due.moved_to.astimezone(record.task.zone).date()}."
        if moved in record.detail:
            return moved
    return f"{due.closed_for}."


def _time(moment: datetime, task: Task) -> str:
    return format_moment(moment, task.zone)
