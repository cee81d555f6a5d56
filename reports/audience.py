"""What each recipient may be told."""

from collections.abc import Collection
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from reports.models import Message
from tasks import access
from tasks.details import NOTHING_HIDDEN, Detail, Hidden, TaskRef
from tasks.models import Permission
from tasks.output_rights import hidden_names
from tasks.readers import hidden_from


@dataclass(frozen=True)
class Visibility:
    """What one recipient may see. The default is everything, for a plain address or a URL.

    Those have no role, so whoever put them in the report answers for what they receive.
    """

    commands: bool = True
    output: bool = True
    #: Projects whose steps are left out.
    hidden_projects: frozenset[int] = frozenset()
    #: The tasks and settings that the message would name, and must not.
    hidden: Hidden = NOTHING_HIDDEN
    #: The parameters that hold an output which the recipient may not view.
    hidden_parameters: frozenset[str] = frozenset()
    #: Whether `hidden` goes by a user's rights. If not, another project's waiters are only counted:
    #: their owners made those links, and have no say in who gets this report.
    is_user: bool = False


def visibility_by_user(
    message: Message,
    step_projects: set[int],
    details: Collection[Detail],
    tasks: Collection[TaskRef],
) -> tuple[dict[User, Visibility], list[str]]:
    """What each user of the message may see now, and a note on each who may not view the task."""
    project = message.task.project_id
    ran = [message.execution] if message.execution else []
    visibilities, left_out = {}, []
    for user in User.objects.filter(pk__in=message.user_ids).order_by("username"):
        visible = set(access.projects_where(user, Permission.VIEW).values_list("pk", flat=True))
        if project not in visible:
            left_out.append(_("%s may not view this task.") % user.username)
            continue
        visibilities[user] = Visibility(
            commands=access.may(user, Permission.VIEW_COMMANDS, project),
            output=access.may(user, Permission.VIEW_OUTPUT, project),
            hidden_projects=frozenset(step_projects - visible),
            hidden=hidden_from(user, details, tasks),
            hidden_parameters=frozenset(hidden_names(user, ran).get(message.execution_id or 0, ())),
            is_user=True,
        )
    return visibilities, left_out
