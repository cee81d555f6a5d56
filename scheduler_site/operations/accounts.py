"""Changing users, groups, roles and the system settings, which no definition file holds."""

from collections.abc import Iterator
from contextlib import contextmanager

import axes.utils
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils.translation import gettext as _

from scheduler_site.accounts import account_changes, namesakes
from scheduler_site.definitions.saving import revising
from scheduler_site.definitions.saving.approver_changes import follow_accounts
from scheduler_site.sso.accounts import forget_identity
from tasks import access
from tasks.db.lock import engine_transaction
from tasks.errors import Refused
from tasks.models import Project, Role, SystemSettings
from tasks.models.project import Actor, is_administrator


@contextmanager
def changing(user: Actor, *instances: Model) -> Iterator[None]:
    """Audit what the `with` block creates, changes or deletes of these instances."""
    access.require_administrator(user)
    with engine_transaction():
        earlier = [account_changes.snapshot(instance) for instance in instances]
        with revising.tasks_that_show(instances, user):
            yield
        follow_accounts(instances, user)
        if isinstance(user, User):
            # This also keeps the last administrator from being removed.
            still = User.objects.filter(pk=user.pk).first()
            if still is None or not is_administrator(still):
                raise Refused(_("You cannot take away your own access. Ask another administrator."))
        for instance, before in zip(instances, earlier, strict=True):
            changed = account_changes.record(user, instance, before)
            if isinstance(instance, User | Group | Role):
                _check_name(instance, changed)
            if isinstance(instance, User) and "password" in changed:
                lift_login_locks(instance)


def lift_login_locks(account: User) -> None:
    """Whoever is given a new password should be able to use it at once."""
    axes.utils.reset(username=account.username)


def delete_accounts(user: Actor, accounts: list[User] | list[Group]) -> None:
    with changing(user, *accounts):
        was_limited = _has_allow_list()
        for account in accounts:
            if isinstance(account, User):
                forget_identity(account)
            type(account).objects.filter(pk=account.pk).delete()
        if was_limited and not _has_allow_list():
            raise Refused(
                _(
                    "That would empty the list of who may schedule, and so lift its limit. "
                    "Change the list in the system settings first."
                )
            )


def delete_roles(user: Actor, roles: list[Role]) -> None:
    with changing(user, *roles):
        for role in roles:
            if projects := Project.objects.filter(memberships__role=role).distinct()[:10]:
                raise Refused(
                    _("The role %(role)s is still held in: %(projects)s.")
                    % {"role": role, "projects": ", ".join(map(str, projects))}
                )
            Role.objects.filter(pk=role.pk).delete()


def _check_name(row: User | Group | Role, changed: set[str]) -> None:
    """Check only a changed name, so that stored namesakes can still be edited and deleted."""
    is_new = ("user_name" if isinstance(row, User) else "name") in changed
    is_stored = type(row)._default_manager.filter(pk=row.pk).exists()
    if is_new and is_stored and (problem := namesakes.why_taken(row)):
        raise ValidationError({namesakes.name_field(row): problem})


def _has_allow_list() -> bool:
    system = SystemSettings.load()
    return system.allowed_users.exists() or system.allowed_groups.exists()
