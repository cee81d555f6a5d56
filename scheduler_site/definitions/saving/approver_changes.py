"""Tasks show their approvers by name, so they follow when one is renamed or deleted."""

from collections.abc import Iterable

from django.contrib.auth.models import Group, User
from django.db.models import Model
from django.utils.translation import gettext as _

from scheduler_site.definitions.saving.revising import revise
from tasks.engine.controls import approvals
from tasks.errors import Refused
from tasks.models import Task
from tasks.models.approval import APPROVAL
from tasks.models.project import Actor


def follow_accounts(instances: Iterable[Model], user: Actor) -> None:
    """Call it after the change, inside the engine's transaction."""
    if not any(isinstance(each, User | Group) for each in instances):
        return
    changed = []
    for task in Task.objects.filter(gates__has_key=APPROVAL):
        assert task.gates
        rule = task.gates[APPROVAL]
        users = User.objects.filter(pk__in=rule["users"].values()).values_list("pk", "username")
        groups = Group.objects.filter(pk__in=rule["groups"].values()).values_list("pk", "name")
        now = {"users": dict(users), "groups": dict(groups)}
        renamed = {old: now[kind].get(pk) for kind in now for old, pk in rule[kind].items()}
        if (by := [name for old in rule["by"] if (name := renamed[old])]) == rule["by"]:
            continue
        if not by or len(set(by)) < len(by):
            problem = (
                _("That would give two approvers of %s one name.")
                if by
                else _("That would leave %s without an approver. Give it another first.")
            )
            raise Refused(problem % task.name)
        ids = {kind: {name: pk for pk, name in now[kind].items()} for kind in now}
        task.gates[APPROVAL] = rule | ids | {"by": by}
        task.save(update_fields=["gates"])
        changed.append(task.pk)
    if changed:
        revise(changed, user)
        approvals.review()
