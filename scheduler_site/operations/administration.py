"""Changing servers, calendars, projects, properties, pools and SQL maintains."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Model, ProtectedError
from django.utils.translation import gettext as _

from scheduler_site import audit
from scheduler_site.definitions.apply import Applied, apply_document
from scheduler_site.definitions.parsing.errors import DefinitionError, Problem
from scheduler_site.definitions.saving.day_changes import (
    after_project_changed,
    notes_on_day_starts,
)
from scheduler_site.definitions.saving.entry_changes import notes_on_change
from scheduler_site.definitions.saving.new_secrets import scrub_entry
from scheduler_site.definitions.saving.pool_changes import after_pool_changed
from scheduler_site.definitions.saving.released_workers import refusals_of_entry
from scheduler_site.definitions.saving.revising import tasks_that_show
from scheduler_site.definitions.saving.server_changes import (
    after_server_changed,
    refuse_if_chosen_by_name,
)
from scheduler_site.definitions.sections import section_of
from scheduler_site.definitions.sections.base import Row
from scheduler_site.definitions.task.lookup import LookupContext
from servers.forms import lacks_login
from servers.models import Server
from tasks import access
from tasks.db.lock import engine_transaction
from tasks.engine.controls import approvals
from tasks.errors import Refused
from tasks.models import Permission, Pool, Project, Task
from tasks.models.project import Actor
from tasks.wakeup import wake_workers

Stored = TypeVar("Stored", bound=Model)


@contextmanager
def editing(user: Actor, *instances: Model) -> Iterator[list[str]]:
    """Audit what the `with` block creates, changes or deletes of these instances and their parts.

    After the block, the yielded list holds notes for the user.
    """
    access.require_administrator(user)
    with _audited(user, instances) as notes:
        yield notes


@contextmanager
def editing_members(user: Actor, project: Project) -> Iterator[None]:
    access.require(user, Permission.MANAGE_MEMBERS, project.pk)
    with _audited(user, [project]):
        yield


def save_entry(user: Actor, key: str, definition: Mapping[str, Any]) -> Applied:
    """Create or update one entry of a definition file's `servers`, `calendars` and so on."""
    access.require_administrator(user)
    try:
        return apply_document({key: [definition]}, user)
    except DefinitionError as error:
        problems = (Problem(each.path[2:], each.message) for each in error.problems)
        raise DefinitionError(problems) from None


def save_form(user: Actor, form: forms.ModelForm[Stored]) -> Stored:
    with editing(user, form.instance):
        if not form.is_valid():
            raise ValidationError(form.errors.as_data())
        return form.save()


def set_servers_active(user: Actor, servers: Iterable[Server], active: bool) -> None:
    servers = list(servers)
    with editing(user, *servers):
        for server in servers:
            if active and lacks_login(server):
                raise Refused(_("%s has no login yet. Give it one on its page.") % server.name)
            server.active = active
            server.save(update_fields=["active"])


def delete_servers(user: Actor, servers: Iterable[Server]) -> None:
    servers = list(servers)
    with editing(user, *servers):
        # A jump host may go together with all that lies behind it.
        Server.objects.filter(pk__in=[server.pk for server in servers]).update(via=None)
        for server in servers:
            refuse_if_chosen_by_name(server)
            # A deleted task keeps its reports until a worker clears it away.
            server.reports.filter(task__deleted_at__isnull=False).delete()
            try:
                Server.objects.filter(pk=server.pk).delete()
            except ProtectedError as error:
                owners = map(_owner, error.protected_objects)
                raise Refused(
                    _("The server %(server)s is in use, by %(users)s.")
                    % {
                        "server": server.name,
                        "users": ", ".join(sorted(set(map(str, owners)))[:10]),
                    }
                ) from None


def _owner(user_of_server: Any) -> Task | Project | Server:
    """The task or project that owns a task, a watch, a wait or a report, or else the server."""
    owner: Task | Project | Server = (
        user_of_server
        if isinstance(user_of_server, Task | Server)
        else user_of_server.task or user_of_server.project
    )
    return owner


@contextmanager
def _audited(user: Actor, instances: Sequence[Model]) -> Iterator[list[str]]:
    notes: list[str] = []
    with engine_transaction():
        rows = [(instance, _stored(instance)) for instance in instances]
        with tasks_that_show(instances, user):
            yield notes
        for instance, before in rows:
            after = _stored(instance)
            row = after or before
            if after:
                _refuse_beside_released_workers(before, after)
            if row and (changes := section_of(instance).difference(before, after)):
                action = "delete" if not after else "update" if before else "create"
                audit.record(user, action, row.instance, changes)
            if after:
                scrub_entry(before.instance if before else None, after.instance, user)
            if before and after and isinstance(instance, Server):
                notes += after_server_changed(before.instance, after.instance, user)
            if before and after and isinstance(instance, Project):
                after_project_changed(before.instance, after.instance)
                notes += notes_on_day_starts(before.instance, after.instance, LookupContext(user))
            if isinstance(instance, Pool):
                old, new = (each.instance if each else None for each in (before, after))
                after_pool_changed(old, new, user)
            if before:
                notes += notes_on_change(before.instance, after.instance if after else None)
        approvals.review()
        # A maintenance window may have ended.
        wake_workers()


def _refuse_beside_released_workers(before: Row[Any] | None, after: Row[Any]) -> None:
    definition = section_of(after.instance).definition
    refusals = refusals_of_entry(definition(before) if before else {}, definition(after))
    for path, refusal in refusals.items():
        raise Refused(f"{path[-1]}: {refusal}")


def _stored(instance: Model) -> Row[Any] | None:
    stored = type(instance)._default_manager.filter(pk=instance.pk).first()
    return section_of(instance).load(stored) if stored else None
