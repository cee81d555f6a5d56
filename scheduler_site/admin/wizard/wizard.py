"""The steps together: from a request to a page, and from what it posts to save_task."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from scheduler_site.admin.parts.lookups import is_id
from scheduler_site.admin.wizard import copying, offers
from scheduler_site.admin.wizard.basics import Basics
from scheduler_site.admin.wizard.dependencies import Dependencies
from scheduler_site.admin.wizard.editing import Editing
from scheduler_site.admin.wizard.launch import Launch
from scheduler_site.admin.wizard.parameters import Parameters
from scheduler_site.admin.wizard.reporting import Reporting
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.errors import DefinitionError, Problem, StaleEdit
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.save import Saved, change_task, list_maintains_for, save_task
from scheduler_site.definitions.saving.revising import only_switched_since
from scheduler_site.definitions.saving.rights import SCHEDULING_KEYS
from scheduler_site.definitions.task.batch_keys import BATCH_KEYS, keys_kept_by_plug_ins
from scheduler_site.definitions.task.export import definition_of
from scheduler_site.definitions.task.stored import StoredTask, load_task
from scheduler_site.definitions.task.task_forms import BasicsForm
from scheduler_site.definitions.task.visibility import visible_definition
from tasks import access
from tasks.db.lock import engine_transaction
from tasks.models import Permission, Project, Task
from tasks.models.project import DEFAULT_PROJECT, Actor
from tasks.models.task import GROUP


class Wizard:
    def __init__(self, request: HttpRequest, pk: int | None) -> None:
        user = request.user
        task = None if pk is None else _visible_task(user, pk)
        self.group = None if task else _group(user, request.GET.get("group"))
        self.original = None if task else _original(user, request.GET.get("copy"))
        self.may_edit = not task or access.may(user, Permission.EDIT, task.project_id)
        stored_task, original, stored = None, None, {}
        if task:
            if not self.may_edit:
                access.require(user, Permission.SCHEDULE, task.project_id)
            stored_task = _load(task)
            stored = visible_definition(stored_task.row, user, definition_of(stored_task))
        elif self.original:
            original = _load(self.original)
            shown = visible_definition(original.row, user, definition_of(original))
            stored = copying.definition_of_copy(shown)
        posted = request.POST if request.method == "POST" else None
        if task and not self.may_edit:
            project = task.project
        else:
            project = _project(
                user, request.POST.get("project"), task or self.group or self.original
            )
        self.editing = editing = Editing(user, stored_task, stored, posted, project, original)

        self.basics = Basics(editing) if self.may_edit else None
        self.parameters = Parameters(editing) if self.may_edit else None
        self.launch = Launch(editing, self.may_edit)
        self.dependencies = Dependencies(editing) if self.may_edit else None
        self.steps: list[Any] = [self.launch]
        if self.may_edit:
            later = [self.dependencies, Reporting(editing)]
            self.steps = [self.basics, self.parameters, self.launch, *later]
        else:
            editing.section("", {"active": fields_of(BasicsForm)["active"]}, stored)

    @property
    def outputs(self) -> list[tuple[str, bool]]:
        """What a parameter could read, as TASK.OUTPUT, and whether the page waits for that task."""
        if self.dependencies is None:
            return []
        return offers.outputs(self.editing.user, self.dependencies.waits.awaited)

    def save(self) -> Saved:
        editing = self.editing
        assert editing.posted is not None
        definition: Definition = {"active": editing.controls["active"].value}
        for step in self.steps:
            definition |= step.read()
        if self.basics:
            # A plug-in may have taken one of these keys first. An empty one would then name its
            # type, and its own value must come last.
            for key in BATCH_KEYS & definition.keys():
                if not definition[key]:
                    del definition[key]
            definition |= self.basics.read_work()
        if editing.task is None:
            copying.check_approval(editing)
            copying.check_secrets(editing)
            return self._create(copying.following_its_name(definition, editing))
        # It may have been activated or deactivated from the list since the page was drawn.
        if editing.posted.get("was_active") == str(definition["active"]):
            definition["active"] = None
        revision = editing.posted.get("revision", "")
        expected = int(revision) if is_id(revision) else 0
        if expected != editing.task.revision:
            if not only_switched_since(editing.task, expected):
                raise _stale(editing.task, editing.user)
            expected = editing.task.revision
        if self.may_edit:
            return save_task(
                definition, editing.user, task=editing.task, expected_revision=expected
            )
        own_keys = SCHEDULING_KEYS - keys_kept_by_plug_ins(editing.stored)
        keys = {key: definition.get(key) for key in own_keys}
        return change_task(editing.task, keys, editing.user, expected_revision=expected)

    def _create(self, definition: Definition) -> Saved:
        user = self.editing.user
        if self.group is None:
            return save_task(definition, user)
        catalogs = list_maintains_for(definition, user)
        with engine_transaction():
            saved = save_task(definition, user, catalogs=catalogs)
            settings = visible_definition(self.group, user).get(GROUP, {})
            members = [*settings.get("members", []), saved.task.name]
            try:
                change_task(self.group, {GROUP: settings | {"members": members}}, user)
            except DefinitionError as error:
                # Drop the problems' paths, which point into the group's definition and not this
                # task's.
                raise DefinitionError(
                    Problem((), each.message) for each in error.problems
                ) from None
        return saved


def _visible_task(user: Actor, pk: int | str) -> Task:
    if not is_id(str(pk)):
        raise Http404
    return get_object_or_404(Task.objects.visible_to(user), pk=pk)


def _stale(task: Task, user: Actor) -> StaleEdit:
    """The error for an outdated page, worded differently if the user made the later edit."""
    if task.revisions.values_list("author", flat=True).first() != access.name_of(user):
        return StaleEdit()
    return StaleEdit(
        _("You have changed this task since you opened this page, so it was not saved again.")
    )


def _load(task: Task) -> StoredTask:
    if (stored_task := load_task(task)) is None:
        raise Http404
    return stored_task


def _group(user: Actor, pk: str | None) -> Task | None:
    if not pk:
        return None
    group = _visible_task(user, pk)
    access.require(user, Permission.EDIT, group.project_id)
    if not group.is_group:
        raise Http404
    return group


def _original(user: Actor, pk: str | None) -> Task | None:
    if not pk:
        return None
    original = _visible_task(user, pk)
    access.require(user, Permission.VIEW_COMMANDS, original.project_id)
    return original


def _project(user: Actor, chosen: str | None, near: Task | None) -> Project:
    editable = {project.name: project for project in access.projects_where(user, Permission.EDIT)}
    for name in (chosen, near.project.name if near else None, DEFAULT_PROJECT, *editable):
        if name in editable:
            return editable[name]
    raise PermissionDenied(_("There is no project in which you may edit tasks."))
