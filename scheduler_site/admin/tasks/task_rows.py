"""What a list shows of each task, read for all of them together."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, Prefetch, Q, QuerySet, Subquery
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.rules import describe
from scheduler_site.admin.parts.rights import Rights
from tasks import plugins
from tasks.models import (
    Dependency,
    Execution,
    Parameter,
    Project,
    Schedule,
    Status,
    Task,
    TaskState,
)
from tasks.models.project import Actor
from tasks.models.status import FAILURES
from tasks.models.task import GROUP
from tasks.outlook.upcoming import next_runs

STRIP_LENGTH = 10
LAUNCH_ICONS: dict[str, str] = {
    Task.Launch.MANUAL: "touch_app",
    Task.Launch.SCHEDULED: "schedule",
    Task.Launch.FILE: "folder_eye",
}


@dataclass
class TaskRow:
    task: Task
    rights: set[str]
    has_variables: bool
    members: int
    next_run: datetime | None
    #: The status and id of the task's most advanced live execution.
    live: tuple[str, int] | None
    #: The latest outcomes, oldest first.
    strip: list[Any] = field(default_factory=list)
    #: The id and name of each task that has this task as a step, and that the user may view.
    workflows: list[tuple[int, str]] = field(default_factory=list)
    #: Whether the last execution is still stored. The task's state keeps its outcome, but `log:
    #: failures` prunes the execution itself within seconds.
    last_is_stored: bool = False

    @property
    def icon(self) -> str:
        if self.task.start_when_ready:
            return "bolt"
        is_only_a_step = self.workflows and self.task.launch == Task.Launch.MANUAL
        return "account_tree" if is_only_a_step else LAUNCH_ICONS[self.task.launch]

    @property
    def next_date(self) -> date | None:
        """The business date of the next run, for a task whose day does not start at midnight."""
        days = self.task.business_days
        return days.date_of(self.next_run) if self.next_run and days.starts != time.min else None

    @property
    def open_attention(self) -> str:
        """What needs attention although the last ending, maybe of another date, looks fine."""
        state, kinds = self.task.state, TaskState.Attention
        looks_failed = state.last_status in FAILURES and not self.last_was_set_ok
        is_told = state.attention in (kinds.PAUSED, kinds.RECOVERED) or looks_failed
        return "" if is_told else state.attention

    @property
    def last_was_set_ok(self) -> bool:
        last_id = self.task.state.last_execution_id
        return any(each.set_ok_by for each in self.strip if each.id == last_id)

    @property
    def last_reason(self) -> str:
        last_id = self.task.state.last_execution_id
        return next((str(each.reason) for each in self.strip if each.id == last_id), "")

    @cached_property
    def is_kept_back(self) -> bool:
        return not self.task.active or self.task.has_holds or self.task.is_paused(timezone.now())

    @cached_property
    def schedules(self) -> list[str]:
        return [describe(schedule.rule) for schedule in self.task.schedules.all()]

    @property
    def type(self) -> str:
        return type_label(self.task.type)


def type_label(name: str) -> str:
    if name == GROUP:
        return _("Group")
    action = plugins.actions().get(name)
    return str(action.label) if action else name


def task_rows(ids: list[int], user: Actor, rights: Rights) -> list[TaskRow]:
    """The rows in the order of `ids`, without the tasks that the user may not view."""
    variables = Parameter.objects.filter(task=OuterRef("pk"), source=Parameter.Source.VARIABLE)
    ended = Execution.objects.without_items().filter(task=OuterRef("pk"), finished_at__isnull=False)
    tasks: dict[int, Any] = (
        Task.objects.visible_to(user)
        .select_related("state")
        .defer("config", "config_secrets")
        .prefetch_related(Prefetch("schedules", Schedule.objects.defer("parameters")))
        .annotate(
            has_variables=Exists(variables),
            last_is_stored=Exists(
                Execution.objects.filter(pk=OuterRef("state__last_execution_id"))
            ),
            strip_from=Subquery(ended.order_by("-pk").values("pk")[STRIP_LENGTH - 1 :][:1]),
        )
        .in_bulk(ids)
    )
    coming = next_runs(tasks.values())
    live = _live(ids)
    members = dict(
        visible_members(ids, user).order_by().values_list("parent").annotate(Count("pk"))
    )
    strips = _strips({pk: task.strip_from or 0 for pk, task in tasks.items()})
    workflows = _workflows(ids, user)
    return [
        TaskRow(
            task,
            rights.of(task.project_id),
            task.has_variables,
            members.get(task.pk, 0),
            coming.get(task.pk),
            live.get(task.pk),
            strips[task.pk],
            workflows[task.pk],
            task.last_is_stored,
        )
        for task in map(tasks.get, ids)
        if task
    ]


def _live(ids: list[int]) -> dict[int, tuple[str, int]]:
    live = Execution.objects.live().without_items().filter(task__in=ids)
    found = live.values_list("task", "status")
    progress = [Status.QUEUED, Status.WAITING, Status.RUNNING]
    rows = sorted(found.annotate(Min("pk")), key=lambda row: progress.index(row[1]))
    return {task_id: (status, pk) for task_id, status, pk in rows}


def visible_members(group_ids: list[int], user: Actor) -> QuerySet[Dependency]:
    return Dependency.objects.filter(
        parent__in=group_ids,
        kind=Dependency.Kind.MEMBER,
        child__project__in=Project.objects.visible_to(user),
    )


def _workflows(step_ids: list[int], user: Actor) -> dict[int, list[tuple[int, str]]]:
    links = Dependency.objects.filter(
        child__in=step_ids, parent__project__in=Project.objects.visible_to(user)
    )
    named = links.order_by("parent__name").values_list("child", "parent", "parent__name")
    workflows = defaultdict(list)
    for step_id, parent_id, name in named.distinct():
        workflows[step_id].append((parent_id, name))
    return workflows


def _strips(first_ids: dict[int, int]) -> dict[int, list[Any]]:
    """Each task's latest outcomes. Reads one index range a task, however long its history."""
    whole = Q(task__in=[task_id for task_id, first in first_ids.items() if not first])
    parts = [Q(task=task_id, pk__gte=first) for task_id, first in first_ids.items() if first]
    ranges = Q(whole, *parts, _connector=Q.OR)
    ended = Execution.objects.without_items().filter(ranges, finished_at__isnull=False)
    columns = ("id", "task_id", "status", "reason", "due_at", "set_ok_by")
    strips = defaultdict(list)
    for execution in sorted(ended.values_list(*columns, named=True)):
        strips[execution.task_id].append(execution)
    return strips
