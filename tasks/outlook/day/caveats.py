"""What a Day assumed and what it does not show, as far as that bears on its rows."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime

from django.utils.translation import gettext as _

from tasks import walks
from tasks.models import SystemSettings, Task
from tasks.models.standing import RECORD_KEPT
from tasks.models.status import LIVE
from tasks.outlook import assumptions
from tasks.outlook.day.edges import Links
from tasks.outlook.day.values import Day
from tasks.outlook.prediction import Prediction, WhatIf


def assumed(
    day: Day,
    prediction: Prediction,
    links: Links,
    visible: Mapping[int, Task],
    what_if: Sequence[WhatIf],
) -> list[str]:
    needed = _with_all_before({row.task.pk for row in day.rows}, links)
    made = [each for each in prediction.assumptions if each.task_id in needed or not each.task_id]
    is_over = all(row.run.finished_at for row in day.rows) and not any(
        row.is_at_risk for row in day.rows
    )
    sentences = [] if is_over else assumptions.assumed(made, visible)
    if not is_over and any(each.task_id and each.task_id not in visible for each in made):
        sentences.append(
            _("Something is assumed of work that this waits for, and you may not view.")
        )
    changeable = {
        run.task_id
        for run in prediction.runs
        if run.status in (None, *LIVE) or run.is_assumed_rerun
    }
    idle = (visible[each.task_id].name for each in what_if if each.task_id not in changeable)
    return [
        *(_("%s has no run left, so its what-if changes nothing.") % name for name in idle),
        *sentences,
    ]


def left_out(day: Day, prediction: Prediction) -> list[str]:
    shown = {row.task.pk: row.task for row in day.rows}
    cut = [each for each in prediction.left_out if each.since < day.ends_at]
    return [*_of_the_record(day.date, day.starts_at, day.now), *assumptions.omitted(cut, shown)]


def _of_the_record(day: date, starts_at: datetime, now: datetime) -> list[str]:
    if day < (now - RECORD_KEPT).date():
        return [
            _("The day's record is kept for %d days, and this date is older.") % RECORD_KEPT.days
        ]
    if (began_at := SystemSettings.load().record_began_at) and starts_at < began_at:
        return [_("Runs that were pruned before the upgrade began the day's record are unknown.")]
    return []


def _with_all_before(task_ids: Collection[int], links: Links) -> set[int]:
    before = defaultdict(list)
    for source, target in links:
        before[target].append(source)
    return walks.along(task_ids, before)
