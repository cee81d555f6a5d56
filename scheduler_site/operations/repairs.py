"""Putting a date right: Set to OK, Resume from a step, and Rerun."""

from collections.abc import Mapping
from datetime import date, datetime

from django.core.exceptions import PermissionDenied
from django.utils.translation import gettext as _

from scheduler_site.operations import approval_rights, executions
from scheduler_site.operations.acting import acting
from scheduler_site.operations.receipts import Receipt
from tasks import access
from tasks.engine.controls import reruns, resuming_from, rivals, setting_ok
from tasks.models import Execution, Permission, Task
from tasks.models.project import Actor


def set_ok(
    user: Actor,
    execution: Execution,
    note: str,
    outputs: Mapping[str, str] | None = None,
    dry_run: bool = False,
) -> Receipt:
    def check(failed: Execution) -> None:
        # As with a Resume, its whole workflow goes on.
        root = Execution.objects.filter(pk=failed.root_id or failed.pk)
        access.require(user, Permission.LAUNCH, *root.values_list("task__project", flat=True))
        approval_rights.require_to_count_as_done(user, [failed])

    with acting(user, "set_ok", execution.task, note, dry_run, needs_note=True) as act:
        done, is_new, resumption = setting_ok.set_ok(execution, act.by, act.note, outputs, check)
        if not is_new:
            assert done.set_ok_at
            message = _("%s is set to OK already.") % done
            return act.repeated(message, str(done.set_ok_by), done.set_ok_at, done)
        message = _("Set %s to OK.") % done
        if resumption:
            message += " " + _("Its workflow goes on as execution %d.") % resumption.pk
        act.remark(setting_ok.what_is_passed_over(done))
        if resumption:
            act.remark(resuming_from.what_runs_in(resumption))
        if unset := [name for name in done.task.outputs or () if name not in (done.outputs or {})]:
            act.remark(_("Without a value for %s, what reads it fails.") % ", ".join(unset))
        # The values are left out, since reading outputs takes a permission of its own.
        facts = {"outputs": sorted(outputs or ()), "resumed_as": resumption and resumption.pk}
        return act.did(message, done, **facts)


def resume_from(
    user: Actor,
    execution: Execution,
    step: str,
    variables: executions.Variables = None,
    done: Mapping[int, str] | None = None,
    note: str = "",
    dry_run: bool = False,
    seen_at: datetime | None = None,
) -> Receipt:
    """`step` is the name of a task in the execution's workflow. `seen_at` is as for `rerun`."""
    with acting(user, "resume", execution.task, note, dry_run) as act:
        resumed = executions.resume(user, execution, variables, done, act.note, step)
        message = _("Launched execution %d.") % resumed.pk
        if not act.is_new(resumed):
            return act.repeated(message, resumed.launched_by, resumed.created_at, resumed)
        rivals.refuse_if_overtaken(resumed, seen_at)
        act.remark(resuming_from.what_runs_in(resumed))
        return act.tell(message, resumed)


def rerun(
    user: Actor,
    task: Task,
    day: date,
    downstream: bool = False,
    note: str = "",
    dry_run: bool = False,
    seen_at: datetime | None = None,
) -> Receipt:
    """`seen_at` is when the user's dialog was opened. Work that was launched since is refused."""
    may_launch = set(access.projects_where(user, Permission.LAUNCH).values_list("pk", flat=True))

    def check(other: Task) -> None:
        if other.project_id in may_launch:
            return
        is_visible = access.may(user, Permission.VIEW, other.project_id)
        raise PermissionDenied(
            _("This would also run %s, which you may not launch. Nothing was queued.")
            % (other.name if is_visible else _("a task of another project"))
        )

    with acting(user, "rerun", task, note, dry_run) as act:
        result = reruns.rerun(task, day, act.by, act.note, downstream, check)
        first, values = result.executions[0], {"task": task.name, "date": day}
        if not result.is_new:
            message = _("A rerun of %(task)s for %(date)s is still under way.") % values
            return act.repeated(message, result.by, result.at, first)
        if act.is_new(first):
            rivals.refuse_if_overtaken(first, seen_at)
        message = _("%(task)s runs again for %(date)s.") % values
        act.mention(result.executions)
        act.remark(result.remarks)
        # The task that was asked for is not named: readers of these entries may not know of it.
        act.also_did(result.executions, date=str(day), with_execution=first.pk)
        facts = {"date": str(day), "downstream": downstream, "executions": len(result.executions)}
        return act.did(message, first, **facts)
