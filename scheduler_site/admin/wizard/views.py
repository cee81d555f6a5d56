"""The wizard's page, and the parts of it that are fetched as one types."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_http_methods

from dueline import Failure
from scheduler_site.admin.parts.pages import page
from scheduler_site.admin.wizard import offers
from scheduler_site.admin.wizard.editing import Editing
from scheduler_site.admin.wizard.matches import matching_files
from scheduler_site.admin.wizard.preview import Preview
from scheduler_site.admin.wizard.wizard import Wizard
from scheduler_site.definitions.parsing.errors import DefinitionError, Problem, StaleEdit
from tasks.errors import Refused
from tasks.models import Project

SHOWN_FILES = 5


@require_http_methods(["GET", "HEAD", "POST"])
def task_wizard(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    wizard = Wizard(request, pk)
    if request.method == "POST":
        # Each part needs the whole form and the same rights, so all share the page's address.
        return _PARTS.get(request.POST.get("part", ""), _save)(request, wizard)
    task = wizard.editing.task
    crumbs = [(_("Tasks"), reverse("admin:tasks"))]
    if parent := task or wizard.group:
        crumbs.append((parent.name, reverse("admin:task", args=[parent.pk])))
    new = _("New member") if wizard.group else _("New task")
    context = {
        "title": _("Edit %s") % task.name if task else new,
        "crumbs": crumbs,
        "back": crumbs[-1][1],
        "wizard": wizard,
        "task": task,
        "searches": offers.SEARCHES,
    }
    return page(request, "wizard/page.html", context)


def _save(request: HttpRequest, wizard: Wizard) -> HttpResponse:
    context: dict[str, Any]
    try:
        saved = wizard.save()
    except DefinitionError as error:
        context = {"problems": [_placed(each, wizard.editing) for each in error.problems]}
    except (Refused, PermissionDenied) as error:
        context = {"refusal": str(error), "is_stale": isinstance(error, StaleEdit)}
    else:
        done = _("Saved “%s”.") if saved.changed else _("Nothing was changed in “%s”.")
        messages.success(request, done % saved.task.name)
        for note in saved.notes:
            messages.warning(request, note)
        target = reverse("admin:task", args=[(wizard.group or saved.task).pk])
        return HttpResponse(headers={"HX-Redirect": target})
    return render(request, "wizard/problems.html", context | {"task": wizard.editing.task})


def _placed(problem: Problem, editing: Editing) -> tuple[str, str]:
    places = editing.places_of(problem)
    control = editing.controls.get(places[0]) if places else None
    if control and control.field.required and not control.current:
        return " ".join(places), str(control.field.error_messages["required"])
    return " ".join(places), problem.message


def _row(request: HttpRequest, wizard: Wizard) -> HttpResponse:
    name = request.POST.get("list", "")
    if name not in wizard.editing.lists:
        raise Http404
    choice = request.POST.get("choice", "")
    return HttpResponse(wizard.editing.lists[name].new_row(choice=choice))


def _offers(request: HttpRequest, wizard: Wizard) -> HttpResponse:
    """The pickers that depend on other fields, and what the chosen maintain brings."""
    work = wizard.basics.work if wizard.basics else None
    maintain = work.maintain if work else None
    rows = []
    if maintain and maintain.chosen and wizard.parameters:
        rows = wizard.parameters.rows_for(maintain.chosen)
    controls = [control for control in wizard.editing.controls.values() if control.offer]
    context = {
        "controls": controls,
        "maintain": maintain,
        "rows": rows,
        "wizard": wizard,
    }
    return render(request, "wizard/offers.html", context)


def _preview(request: HttpRequest, wizard: Wizard) -> HttpResponse:
    return render(request, "wizard/preview.html", {"preview": Preview(wizard.launch)})


def _files(request: HttpRequest, wizard: Wizard) -> HttpResponse:
    if wizard.launch.watch is None:
        raise PermissionDenied
    context: dict[str, Any]
    try:
        listing = matching_files(wizard.launch.watch)
        names = sorted(file.name for file in listing.files)
        context = {
            "count": len(names),
            "names": names[:SHOWN_FILES],
            "notes": listing.notes[:SHOWN_FILES],
        }
    except DefinitionError as error:
        context = {"failure": " ".join(problem.message for problem in error.problems)}
    except Failure as error:
        context = {"failure": str(error)}
    return render(request, "wizard/files.html", context)


_PARTS: dict[str, Callable[[HttpRequest, Wizard], HttpResponse]] = {
    "row": _row,
    "offers": _offers,
    "preview": _preview,
    "files": _files,
}


@require_GET
def suggestions(request: HttpRequest, kind: str) -> HttpResponse:
    if kind not in offers.SEARCHES:
        raise Http404
    name, typed = (request.GET.get(key, "").replace("\0", "") for key in ("project", "q"))
    project = Project.objects.visible_to(request.user).filter(name=name).first() or Project()
    names = offers.suggestions(kind, request.user, project, typed[:200])
    return render(request, "wizard/suggestions.html", {"names": names})
