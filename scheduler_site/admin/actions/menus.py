"""A dialog with all that can be done about one row of a list."""

from typing import Any

from django import forms
from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext as _

from scheduler_site.admin.parts.blockers import blocker_of, subject_on
from scheduler_site.admin.parts.execution_links import with_task_links
from scheduler_site.admin.parts.lookups import execution_for, task_for
from scheduler_site.admin.parts.offers import Offer, Subject, offers_for
from scheduler_site.admin.parts.pages import dialog
from scheduler_site.templatetags.screens import day
from tasks.engine.queries import wait_details
from tasks.models import Permission, Reason, Task


def of_execution(request: HttpRequest, pk: int) -> HttpResponse:
    return _menu(request, Subject.of(execution_for(request, pk, Permission.VIEW)))


def of_task(request: HttpRequest, pk: int) -> HttpResponse:
    task = task_for(request, pk)
    try:
        date = forms.DateField(required=False).clean(request.GET.get("date"))
    except ValidationError as error:
        raise BadRequest("Give a date such as 2027-01-31.") from error
    return _menu(request, subject_on(task, date) if date else Subject(task))


def _menu(request: HttpRequest, subject: Subject) -> HttpResponse:
    user, (task, date, execution) = request.user, subject
    wait = wait_details([execution]).get(execution.pk) if execution else None
    blocker = blocker_of(user, subject, wait)
    latest = None if date else _latest(task)
    buttons = offers_for(user, filter(None, [subject, blocker, latest]))
    title = str(execution or task)
    context: dict[str, Any] = {
        "title": _("%(what)s for %(date)s") % {"what": title, "date": day(date)} if date else title,
        "buttons": buttons[subject],
        "wait": wait and with_task_links(user, wait),
        "blocker": blocker,
        "blocker_buttons": blocker and buttons[blocker],
        "latest": latest,
        # The offers for its task are there already.
        "latest_buttons": latest and [it for it in buttons[latest] if not it.offer.is_for_task],
    }
    return dialog(request, "menu", context)


def _latest(task: Task) -> Subject | None:
    """The execution whose status the task's row shows: a live one, or else the last."""
    own = task.executions.without_items().exclude(reason=Reason.OVERLAP).light()
    found = own.live().order_by("pk").first() or own.order_by("pk").last()
    return Subject.of(found) if found else None


OFFERS: list[Offer] = []
urlpatterns = [
    path("executions/<int:pk>/actions/", of_execution, name="execution_actions"),
    path("tasks/<int:pk>/actions/", of_task, name="task_actions"),
]
