"""Edits of a stored task's schedules, such that no due time is lost and none comes twice.

The old rules account for every due time up to one moment, and the new ones for all after it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import datetime

from django.utils import timezone

from calendars.clock import TICK
from calendars.durations import parse_period
from calendars.recurrences import Rule, window_of
from calendars.rules import kind_of
from tasks.db import bulk
from tasks.engine.controls import edits, redating
from tasks.engine.planning import skips
from tasks.models import Reason, Schedule, Task
from tasks.timetables import timetable_of

#: The kinds of rule whose due times follow from the schedule's anchor, not from the rule alone.
_ANCHORED = ("every", "delay")
_EDITED = ["rule", "position", "parameters", "anchor", "planned_until", "counts_from"]


def replace_schedules(wanted: Mapping[Task, Sequence[Schedule]]) -> None:
    """Give each stored task these unsaved schedules. `edits.tasks_saved` must follow.

    Pass the tasks as they were before the edit, so that past due times are read in the old zone.
    """
    now = timezone.now()
    tasks, stored = {task.pk: task for task in wanted}, defaultdict(list)
    for row in Schedule.objects.filter(task__in=tasks):
        row.task = tasks[row.task_id]
        stored[row.task].append(row)
    rows: list[Schedule] = []
    ending: list[Schedule] = []
    for task, schedules in wanted.items():
        olds = _predecessors(schedules, stored[task])
        continuing = [
            old
            for given, old in zip(schedules, olds, strict=True)
            if old and _continues(old, given.rule, task, now)
        ]
        replaced = [old for old in stored[task] if old not in continuing]
        ending += replaced
        for position, (given, old) in enumerate(zip(schedules, olds, strict=True)):
            row = Schedule(
                pk=old.pk if old else None, task=task, rule=given.rule, position=position
            )
            row.parameters, row.anchor = given.parameters, _anchor(given.rule, old, task, now)
            if old and old in continuing:
                row.planned_until, row.counts_from = old.planned_until, old.counts_from
            else:
                row.planned_until = row.counts_from = _counts_from(row, replaced, now)
            rows.append(row)
    skips.skip_unplanned(ending, Reason.MISSED, "Its schedule was changed", now)
    # An edited row keeps its id, by which a `delay` schedule finds its live execution.
    for ids in bulk.batches({old.pk for old in ending} - {row.pk for row in rows}):
        Schedule.objects.filter(pk__in=ids).delete()
    bulk.update([row for row in rows if row.pk], _EDITED)
    bulk.insert([row for row in rows if not row.pk])


def follow_timing(edited: Sequence[tuple[Task, Task]]) -> None:
    """Follow a change of zone, start of the day, calendar or rule for closed days.

    `edited` holds each task before and after. The schedules count from now, and the scheduled
    executions are redated. Past due times that were not planned yet, and that the edit would
    remove, are recorded as missed. `edits.tasks_saved` must follow.
    """
    now = timezone.now()
    # A move to another project changes nothing, unless that project's day starts at another time.
    edited = [(before, after) for before, after in edited if _timing(before) != _timing(after)]
    if not edited:
        return
    skips.skip_vanishing(edited, "Its time zone, calendar or day was changed", now)
    edits.restart_schedules([after.pk for _before, after in edited], now)
    redating.redate(edited, now)


def _timing(task: Task) -> Hashable:
    return task.business_days, task.calendar_id, task.on_closed_day


def anchors(
    rules: Sequence[Rule], stored: Sequence[Schedule], task: Task | None, now: datetime
) -> list[datetime]:
    """For previews: the anchor that saving would give each rule. `task` is the stored one."""
    olds = _predecessors([Schedule(rule=rule) for rule in rules], stored)
    return [
        _anchor(rule, old, task, now) if task else now.replace(microsecond=0)
        for rule, old in zip(rules, olds, strict=True)
    ]


def _predecessors(wanted: Sequence[Schedule], stored: Sequence[Schedule]) -> list[Schedule | None]:
    """For each wanted schedule, the stored one that it edits, if any. Best matches pair first."""

    def anchored_kind(schedule: Schedule) -> Hashable:
        return kind if (kind := kind_of(schedule.rule)) in _ANCHORED else None

    likenesses: list[Callable[[Schedule], Hashable]] = [
        lambda schedule: schedule.pk,
        lambda schedule: str(sorted(schedule.rule.items())),
        lambda schedule: str(sorted(_without_end(schedule.rule).items())),
        lambda schedule: (kind := anchored_kind(schedule)) and (kind, schedule.rule[str(kind)]),
        anchored_kind,
    ]
    found: list[Schedule | None] = [None] * len(wanted)
    for likeness in likenesses:
        if all(found):
            break
        left = defaultdict(list)
        for old in stored:
            if old not in found and (key := likeness(old)):
                left[key].append(old)
        for index, schedule in enumerate(wanted):
            if not found[index] and (alike := left.get(likeness(schedule))):
                found[index] = alike.pop(0)
    return found


def _without_end(rule: Rule) -> Rule:
    return {key: value for key, value in rule.items() if key != "end"}


def _continues(old: Schedule, rule: Rule, task: Task, now: datetime) -> bool:
    """Whether both rules have the same due times until now: only a future end may differ."""
    ends = (window_of(each, task.business_days)[1] for each in (old.rule, rule))
    is_alike = _without_end(old.rule) == _without_end(rule)
    return old.rule == rule or (is_alike and all(end >= now for end in ends))


def _anchor(rule: Rule, old: Schedule | None, task: Task, now: datetime) -> datetime:
    """The rule's anchor. An edited `every` or `delay` counts from its last run; a new one, now."""
    at_once, kind = now.replace(microsecond=0), kind_of(rule)
    if old and _continues(old, rule, task, now):
        return old.anchor
    if not old or kind not in _ANCHORED or old.problem:
        return at_once
    if kind == "delay" and old.anchor > now:
        longer_by = parse_period(rule[kind]).length - parse_period(old.rule[kind]).length
        return max(old.anchor + longer_by, at_once)
    timetable = timetable_of(old, task, None)
    last, unplanned = timetable.until(old.planned_until), timetable.after(old.planned_until)
    # The edit skips a past due time that was not planned yet, so run at once to make up for it.
    if not last or (task.active and unplanned and unplanned.at <= now):
        return at_once
    keeps_period = old.rule[kind] == rule[kind] and "start" not in old.rule
    return old.anchor if keeps_period else last.at


def _counts_from(row: Schedule, replaced: Sequence[Schedule], now: datetime) -> datetime:
    """The moment after which due times belong to the new rule, not to the rules it replaces."""
    # `planned_until` is ahead of this clock if the clock went back, or if the worker's clock is a
    # little fast.
    since = max([now, *(old.planned_until for old in replaced)])
    if kind_of(row.rule) not in _ANCHORED or since > now or row.anchor < now.replace(microsecond=0):
        return since
    # The new rule is first due at the start of this second, unless an old rule was due then too.
    working = (old for old in replaced if not old.problem)
    lasts = (timetable_of(old, row.task, None).until(now) for old in working)
    return max([min(row.anchor - TICK, now), *(last.at for last in lasts if last)])
