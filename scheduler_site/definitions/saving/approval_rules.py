"""What it takes to change a task that needs approval. Each check raises PermissionDenied."""

from collections.abc import Iterable

from django.core.exceptions import PermissionDenied
from django.utils.translation import gettext as _

from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.task.export import definition_of
from tasks import access, approvers, walks
from tasks.db import bulk
from tasks.models import Dependency, Permission, Task
from tasks.models.approval import APPROVAL, ApprovalRule
from tasks.models.project import Actor, is_administrator


def check_approval_rights(change: TaskChange, user: Actor) -> None:
    if not (stored := change.stored) or is_administrator(user):
        return
    before, settings = ApprovalRule.of(stored.row), change.parsed.gates.get(APPROVAL)
    after = ApprovalRule(**settings) if settings else None
    if before and ("project" in change.keys or before.is_weakened_by(after)):
        require_to_weaken(user, [stored.row])
    if after and (before is None or before.is_weakened_by(after)):
        # Approvers see the command, so otherwise a user could name themselves to read it.
        access.require(user, Permission.VIEW_COMMANDS, stored.row.project_id)
    if "active" in change.keys and not change.parsed.options["active"]:
        require_to_deactivate(user, [stored.row])


def require_to_weaken(user: Actor, tasks: Iterable[Task]) -> None:
    """For reverting, moving or deleting tasks, and for loosening their `approval`."""
    for task in tasks:
        if ApprovalRule.of(task) and not _manages(user, task):
            raise PermissionDenied(
                _(
                    "%s needs approval. To loosen that, or to revert, move or delete the task, "
                    "you need the permission “Manage members”."
                )
                % task.name
            )


def require_to_deactivate(user: Actor, tasks: Iterable[Task]) -> None:
    """A workflow passes over an inactive step, and so over the approvals in that step."""
    for some in () if is_administrator(user) else bulk.batches(tasks):
        steps = list(Dependency.objects.filter(child__in=some).values_list("child", flat=True))
        for task in approvers.needing_approval(walks.with_steps(steps)):
            if not _manages(user, task):
                raise PermissionDenied(
                    _(
                        "Its workflow would go on without a step that needs approval. "
                        "To deactivate it, you need the permission “Manage members”."
                    )
                )


def changes_work(change: TaskChange) -> bool:
    """Whether its author thereby becomes the last to have changed what the task runs."""
    if change.stored is None:
        return True
    # A key with a dot is a secret's, which the definition leaves out.
    secrets = {key.partition(".")[0] for key in change.difference if "." in key}
    before = approvers.work_in(definition_of(change.stored))
    return bool(secrets - {"reports", "waits_for"}) or before != approvers.work_in(
        change.definition
    )


def _manages(user: Actor, task: Task) -> bool:
    return access.may(user, Permission.MANAGE_MEMBERS, task.project_id)
