"""Deleting projects."""

from django.db.models import ProtectedError
from django.utils.translation import gettext as _

from scheduler_site.operations.administration import editing
from tasks.errors import Refused
from tasks.models import Project
from tasks.models.project import DEFAULT_PROJECT, Actor


def why_it_stays(project: Project) -> str:
    """Empty if it can be deleted."""
    if project.name == DEFAULT_PROJECT:
        return _("The default project cannot be deleted.")
    if project.tasks.exists():
        return _("%s still has tasks. Move or delete them first.") % project
    return ""


def delete_projects(user: Actor, projects: list[Project]) -> None:
    with editing(user, *projects):
        for project in projects:
            if reason := why_it_stays(project):
                raise Refused(reason)
            try:
                Project.objects.filter(pk=project.pk).delete()
            except ProtectedError:
                raise Refused(
                    _("A worker has yet to clear away the deleted tasks of %s. Try again later.")
                    % project
                ) from None
