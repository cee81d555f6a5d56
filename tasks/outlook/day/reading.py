"""Makes a Day: simulates all tasks, and then keeps what the user may view and has asked for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.business_days import BusinessDays
from tasks.models import Deadline, Execution, Project, Standing, Task
from tasks.models.project import Actor
from tasks.outlook.day import dates, edges, rows, verdict
from tasks.outlook.day import what_if as what_ifs
from tasks.outlook.day.values import Day, Row
from tasks.outlook.prediction import DeadlineOutlook, Prediction, Run


def day_for(
    user: Actor,
    day: date | str | None = None,
    *,
    project: str = "",
    tag: str = "",
    what_if: Iterable[str] = (),
) -> Day:
    """Without a date, the present one. Bad input raises a ValidationError coded by its key."""
    now = timezone.now()
    with _errors_of("date"):
        wanted = dates.checked_date(day)
    visible = _visible_tasks(user)
    with _errors_of("project"):
        chosen = _chosen(user, visible, project, tag)
    with _errors_of("what_if"):
        changes = what_ifs.parse(what_if, visible)
    wanted = wanted or dates.present_date(chosen.values(), now)
    result = _day_of(_recorded(now, wanted), wanted, chosen)
    result.what_if = [what_ifs.spelled(each, visible[each.task_id].name) for each in changes]
    result.verdict, result.tone = verdict.judge(result)
    return result


@contextmanager
def _errors_of(argument: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError(" ".join(error.messages), code=argument) from None


def _visible_tasks(user: Actor) -> dict[int, Task]:
    tasks = Task.objects.visible_to(user).prefetch_related("project")
    large = ("config", "config_secrets", "preconditions", "postconditions", "only_if")
    return {task.pk: task for task in tasks.defer(*large)}


def _chosen(user: Actor, visible: dict[int, Task], project: str, tag: str) -> dict[int, Task]:
    if project and project not in Project.objects.visible_to(user).values_list("name", flat=True):
        raise ValidationError(_("There is no project named “%s”.") % project[:200])
    return {
        pk: task
        for pk, task in visible.items()
        if project in ("", task.project.name) and (not tag or tag in task.tags)
    }


def _day_of(prediction: Prediction, day: date, chosen: Mapping[int, Task]) -> Day:
    now, runs = prediction.now, defaultdict(list)
    for run in sorted(prediction.runs, key=lambda run: run.due_at):
        if run.date == day and run.task_id in chosen:
            runs[run.task_id].append(run)
    found: dict[int, Row] = {}
    for pk, own in runs.items():
        telling = rows.telling_run(chosen[pk], own)
        found[pk] = rows.row_of(chosen[pk], own, telling)
    for outlook in prediction.deadlines:
        if outlook.date == day and (pk := outlook.task_id) in chosen:
            if pk not in found:
                found[pk] = rows.row_without_runs(chosen[pk], outlook, now)
            found[pk].deadline = rows.deadline_of(outlook, now)
    kinds = {row.task.business_days for row in found.values()}
    kinds = kinds or {BusinessDays(timezone.get_default_timezone())}
    return Day(
        date=day,
        now=now,
        starts_at=min(days.start_of(day) for days in kinds),
        ends_at=max(days.end_of(day) for days in kinds),
        rows=sorted(found.values(), key=lambda row: row.run.started_at or row.run.due_at),
        edges=edges.edges_among(found, edges.read_links(), ()),
    )


def _recorded(now: datetime, day: date) -> Prediction:
    """What has really happened on the date."""
    runs = {
        (row.task_id, row.key): Run(
            row.task_id,
            day,
            row.due_at,
            row.execution_id,
            row.status,
            started_at=row.started_at,
            finished_at=row.finished_at,
            expected_start=row.started_at,
            expected_end=row.finished_at,
            outcome=row.status,
            reason=row.reason,
            succeeds=row.is_success,
        )
        for row in Standing.objects.filter(date=day)
    }
    for row in Execution.objects.live().light().without_items().filter(business_date=day):
        runs[row.task_id, row.work_key] = Run(
            row.task_id,
            day,
            row.due_at,
            row.pk,
            row.status,
            row.blocked_by,
            started_at=row.started_at,
            expected_start=row.started_at,
        )
    deadlines = [
        DeadlineOutlook(row.task_id, day, row.at, None, None, row.is_met, row.is_met is False)
        for row in Deadline.objects.filter(date=day)
    ]
    return Prediction(now, now, list(runs.values()), deadlines)
