"""What it takes to change a task that needs approval."""

from collections.abc import Iterable

from django.core.exceptions import PermissionDenied
from django.utils.translation import gettext as _

from tasks import access
from tasks.models import Permission, Task
from tasks.models.approval import ApprovalRule
from tasks.models.project import Actor


def require_to_weaken(user: Actor, tasks: Iterable[Task]) -> None:
    """For reverting, moving or deleting tasks, and for loosening their `approval`."""
    for task in tasks:
        if ApprovalRule.of(task) and not access.may(
            user, Permission.MANAGE_MEMBERS, task.project_id
        ):
            raise PermissionDenied(
                _(
                    "%s needs approval. To loosen that, or to revert, move or delete the task, "
                    "you need the permission “Manage members”."
                )
                % task.name
            )
