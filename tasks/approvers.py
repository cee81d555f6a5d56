"""Who may approve an execution: someone whom its task names, and who had no hand in it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils.translation import gettext as _

from tasks import access, plugins, walks
from tasks.db import bulk
from tasks.models import (
    Approval,
    Dependency,
    Execution,
    Permission,
    PrunedLaunch,
    Revision,
    Task,
    Trigger,
)
from tasks.models.approval import ApprovalRule
from tasks.models.project import Actor
from tasks.models.task import GROUP

#: By a user's name, what bars that user. It reads on from a name, or from "you".
Barred = dict[str, str]

_BY_A_PERSON = (Trigger.MANUAL, Trigger.BACKFILL, Trigger.RESUME)
_WORK_KEYS = ("server", "parameters", "for_each", "watch", "run_as", "workers", "run_on")


def is_named(user: Actor, task: Task) -> bool:
    """Being an administrator does not count, and neither does the command line."""
    rule = ApprovalRule.of(task)
    if rule is None or not isinstance(user, User):
        return False
    is_listed = rule.named_users().filter(pk=user.pk).exists()
    return is_listed and access.may(user, Permission.VIEW, task.project_id)


def barred_as_launchers(execution: Execution) -> Barred:
    root_id = execution.root_id or execution.pk
    # A workflow goes on in place when a step is set to OK, perhaps with outputs that were typed.
    steps = Execution.objects.filter(root=root_id, set_ok_by__isnull=False).exclude(pk=execution.pk)
    asked_at = Approval.objects.filter(pk=execution.pk).values_list("asked_at", flat=True).first()
    barred = {
        str(by): _("set a step of its workflow to OK")
        for by, at, outputs in steps.values_list("set_ok_by", "set_ok_at", "outputs")
        # A step that was set to OK after the request has not let this execution through.
        if outputs or not (asked_at and at and at > asked_at)
    }
    return barred | dict.fromkeys(launchers(root_id), _("launched or resumed it"))


def barred_as_authors(task: Task) -> Barred:
    """A group runs its members, so whoever changed one of them last is barred too."""
    ids = [task.pk, *(steps_of_group(task.pk) if task.is_group else ())]
    why = _("last changed what it runs")
    return {author: why for pk in ids if (author := last_author(pk))}


def work_in(definition: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a task's definition that says what it runs, where, and with which values."""
    keys = {GROUP, *_WORK_KEYS}
    for name, action in plugins.actions().items():
        keys.update((name, *action.inline_fields) if name in definition else ())
    schedules = definition.get("schedules", ())
    values = [each["parameters"] for each in schedules if "parameters" in each]
    return {key: definition[key] for key in keys & definition.keys()} | {"schedules": values}


def steps_of_group(task_id: int) -> set[int]:
    """The ids of a group's members, and of all steps below those. Not of its own dependencies."""
    members = Dependency.objects.filter(parent=task_id, kind=Dependency.Kind.MEMBER)
    return walks.with_steps(members.values_list("child", flat=True))


def needing_approval(task_ids: Collection[int]) -> list[Task]:
    tasks = Task.objects.filter(gates__isnull=False).order_by("pk")
    found = (task for ids in bulk.batches(task_ids) for task in tasks.filter(pk__in=ids))
    return [task for task in found if ApprovalRule.of(task)]


def launchers(root_id: int) -> Iterator[str]:
    """Who launched the workflow and, if it is a Resume, each try that it goes on from."""
    tries = Execution.objects.values_list("trigger", "launched_by", "resumed_from_id")
    pk: int | None = root_id
    while pk:
        if found := tries.filter(pk=pk).first():
            trigger, name, pk = found
        elif pruned := PrunedLaunch.objects.filter(execution_id=pk).first():
            trigger, name = pruned.ending["trigger"], pruned.ending["launched_by"]
            is_resume = pruned.launch.startswith("resume:")
            pk = int(pruned.launch.removeprefix("resume:")) if is_resume else None
        else:
            return
        if trigger in _BY_A_PERSON:
            yield name


def last_author(task_id: int) -> str:
    revisions = Revision.objects.filter(task=task_id)
    for revision in revisions.filter(Q(changes_work=True) | Q(changes_work=None)).iterator(20):
        if revision.changes_work:
            return revision.author
        before = revisions.filter(number__lt=revision.number).first()
        if before is None or work_in(before.definition) != work_in(revision.definition):
            return revision.author
    return ""
