"""Which of a task's approvers may decide on an execution, and why each of the others may not."""

from collections.abc import Iterable
from functools import cached_property

from auditlog.models import LogEntry
from django.contrib.auth.models import User
from django.db.models import Model
from django.utils.translation import gettext as _

from tasks import approvers, indirect_hands, plugins
from tasks.approvers import Barred
from tasks.models import Execution, Parameter, Property, SqlMaintain, Task
from tasks.models.approval import ApprovalRule
from tasks.used_servers import servers_used_by

_APPROVERS_NAMED = 10


class Bars:
    """Of one task. What does not depend on the execution is read once."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._names: dict[int, list[str]] = {}

    def to_passing_over(self, executions: Iterable[Execution]) -> Barred:
        """For going on without the work. Nothing runs, so it does not matter who fed it."""
        barred = dict(self._authors)
        for execution in executions:
            barred |= approvers.barred_as_launchers(execution)
        return barred

    def to_approving(self, execution: Execution) -> Barred:
        return indirect_hands.barred_from_approving(execution) | self.to_passing_over([execution])

    def against(self, user: User, barred: Barred) -> str:
        """What the user did that bars them, such as "launched or resumed it". Empty if nothing."""
        if user.pk not in self._names:
            self._names[user.pk] = _names_of(user)
        return next((barred[name] for name in self._names[user.pk] if name in barred), "")

    def who_may_approve(self, execution: Execution) -> list[User]:
        barred = self.to_approving(execution)
        return [user for user in self._viewers if not self.against(user, barred)]

    def why_nobody_can_approve(self, execution: Execution) -> str:
        """Empty if somebody can."""
        if self.who_may_approve(execution):
            return ""
        barred = self.to_approving(execution)
        reasons = [
            f"{user.get_username()} {self.against(user, barred)}"
            if user in self._viewers
            else _("%s may not view it") % user.get_username()
            for user in self._named[:_APPROVERS_NAMED]
        ]
        if more := len(self._named[_APPROVERS_NAMED:]):
            reasons.append(_("nor can %d more") % more)
        return _(
            "Nobody can approve it: %s. Someone who may manage members can add an approver."
        ) % ("; ".join(reasons) or _("no active user is among its approvers"))

    @cached_property
    def _authors(self) -> Barred:
        return approvers.barred_as_authors(self._task) | _barred_for_shared_parts(self._task)

    @cached_property
    def _named(self) -> list[User]:
        rule = ApprovalRule.of(self._task)
        return list(rule.named_users().order_by("username")) if rule else []

    @cached_property
    def _viewers(self) -> list[User]:
        return [user for user in self._named if approvers.is_named(user, self._task)]


def _barred_for_shared_parts(task: Task) -> Barred:
    """The SQL, properties and servers that a task or its members use are edited apart from it."""
    members = approvers.steps_of_group(task.pk) if task.is_group else ()
    tasks = [task, *Task.objects.filter(pk__in=members)]
    names = {plugins.maintain_named_by(e.type, e.config) for e in tasks if not e.runs_on_server}
    keys = Parameter.objects.filter(task__in=tasks, source=Parameter.Source.PROPERTY).values(
        "value"
    )
    barred = {
        _last_to_change(maintain, "sql", "transaction"): _("last changed its SQL")
        for maintain in SqlMaintain.objects.filter(name__in=names)
    }
    for server in {server for each in tasks for server in servers_used_by(each)}:
        author = _last_to_change(server, "host", "port", "user", "via", "url")
        barred[author] = _("last changed the address of its server")
    for row in Property.objects.filter(key__in=keys):
        barred[_last_to_change(row, "value")] = _("last set a property of it")
    return barred


def _last_to_change(row: Model, *keys: str) -> str:
    entries = LogEntry.objects.get_for_object(row).filter(changes__has_any_keys=keys)
    entry = entries.order_by("-pk").first()
    return str((entry.additional_data or {}).get("by", "")) if entry else ""


def _names_of(user: User) -> list[str]:
    """Launches and revisions keep the name that their user had then."""
    renames = LogEntry.objects.get_for_object(user).filter(changes__has_key="user_name")
    earlier = (changes["user_name"][0] for changes in renames.values_list("changes", flat=True))
    return [user.get_username(), *filter(None, earlier)]
