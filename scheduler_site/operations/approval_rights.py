"""Who may approve, and who may pass over an approval. Each function raises PermissionDenied.

An operation that lets what follows a task go on without the task's work asks here first, inside
its transaction. To weaken, revert, move or delete such a task, see
`definitions.saving.approval_rules`.
"""

from collections.abc import Iterable
from datetime import date

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.utils.translation import gettext as _

from tasks import access, approvers, walks
from tasks.approvers import Barred
from tasks.models import Approval, Execution, Permission, Task
from tasks.models.approval import ApprovalRule
from tasks.models.execution import is_below
from tasks.models.project import Actor
from tasks.models.status import SUCCESSES, Trigger
from tasks.second_person import Bars


def require_approver(user: Actor, task: Task) -> None:
    """The user is one of the task's approvers, whatever hand they had in an execution."""
    if user is None:
        raise PermissionDenied(
            _("%s needs approval, which the command line cannot give. Use the web app or the API.")
            % task.name
        )
    if approvers.is_named(user, task):
        return
    if not access.may(user, Permission.VIEW, task.project_id):
        raise PermissionDenied(_("A step needs approval, and you are none of its approvers."))
    rule = ApprovalRule.of(task)
    raise PermissionDenied(
        _("This needs one of the approvers of %(task)s: %(names)s.")
        % {"task": task.name, "names": ", ".join(rule.by if rule else ())}
    )


def require_second_person(user: Actor, task: Task, executions: Iterable[Execution]) -> None:
    """The user is an approver, who neither launched these nor last changed what the task runs."""
    require_approver(user, task)
    _refuse_if_barred(user, task, Bars(task).to_passing_over(executions))


def require_to_approve(user: Actor, task: Task, execution: Execution) -> None:
    require_approver(user, task)
    _refuse_if_barred(user, task, Bars(task).to_approving(execution))


def _refuse_if_barred(user: Actor, task: Task, barred: Barred) -> None:
    assert isinstance(user, User)
    if why := Bars(task).against(user, barred):
        raise PermissionDenied(
            _("%(task)s needs a second person: you %(why)s.") % {"task": task.name, "why": why}
        )


def require_to_skip(user: Actor, task: Task, day: date) -> None:
    """For `skip`. Skipping a group passes over the approvals of its steps too."""
    for guarded in approvers.needing_approval({task.pk, *approvers.steps_of_group(task.pk)}):
        workflows = walks.with_workflows([guarded.pk])
        launched = Execution.objects.filter(task__in=workflows, business_date=day, parent=None)
        require_second_person(user, guarded, launched.filter(schedule_id=None).light())


def require_to_count_as_done(user: Actor, executions: Iterable[Execution]) -> None:
    """For `set_ok`, and the steps that a Resume marks as done."""
    for execution in executions:
        for guarded in _unapproved_in(execution):
            require_second_person(user, guarded, [execution])


def _unapproved_in(execution: Execution) -> list[Task]:
    """The tasks whose work would count as done with this execution, and was never approved."""
    task = Task.with_deleted.get(pk=execution.task_id)
    # Dependencies that were never launched are launched now, and ask for their own approval.
    has_gone_on = execution.own_status in SUCCESSES or bool(execution.failed_step)
    below = walks.with_steps([task.pk]) if has_gone_on else approvers.steps_of_group(task.pk)
    if not (guarded := approvers.needing_approval({task.pk, *below})):
        return []
    # An item is covered by the approval of its parent.
    own = execution.pk if execution.item is None else execution.parent_id
    runs = Execution.objects.without_items().filter(task__in=guarded)
    covered: dict[int, bool] = {}
    columns = ("task", "approval__state", "resume_plan")
    for task_id, state, plan in runs.filter(Q(pk=own) | is_below(execution)).values_list(*columns):
        is_covered = state == Approval.State.APPROVED or "own" in plan
        covered[task_id] = covered.get(task_id, True) and is_covered
    # A Resume does not launch the steps that an earlier try has done.
    resumes = Execution.objects.filter(pk=execution.root_id or execution.pk, trigger=Trigger.RESUME)
    origin = resumes.values("origin_id")
    earlier = runs.filter(Q(root__in=origin) | Q(root__origin_id__in=origin))
    is_done = Q(own_status__in=SUCCESSES) | Q(set_ok_by__isnull=False)
    for task_id in earlier.filter(is_done).values_list("task", flat=True):
        covered.setdefault(task_id, True)
    return [each for each in guarded if not covered.get(each.pk)]
