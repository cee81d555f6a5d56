"""Revert, which a revision's dialog leads to."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path, reverse
from django.utils.translation import gettext as _

from scheduler_site import operations
from scheduler_site.admin.parts.action_dialog import ActionForm, action_dialog
from scheduler_site.admin.parts.filters import IdField
from scheduler_site.admin.parts.lookups import task_for
from scheduler_site.admin.parts.offers import Offer
from scheduler_site.admin.parts.pages import go_to
from tasks.models import Permission


class RevertForm(ActionForm):
    #: The task's revision when the difference was shown.
    seen = IdField(required=False)


def revert(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    task = task_for(request, pk, Permission.EDIT)
    get_object_or_404(task.revisions.defer("definition"), number=number)
    form = RevertForm(request)
    form.initial["seen"] = task.revision

    def act(form: RevertForm, dry_run: bool) -> operations.Receipt:
        note, seen = form.cleaned_data["note"], form.cleaned_data["seen"]
        return operations.revert(request.user, task, number, note, dry_run, seen)

    def show_the_task(request: HttpRequest, receipt: operations.Receipt) -> HttpResponse:
        # The definition and the revisions are outside the page's live region.
        (messages.info if receipt.is_repeat else messages.success)(request, str(receipt))
        return go_to(request, reverse("admin:task", args=[pk]))

    return action_dialog(
        request,
        form,
        act,
        title=_("Revert %(task)s to revision %(number)d") % {"task": task.name, "number": number},
        intro=_(
            "This is saved as a new revision. The name, the project, the secrets and whether the "
            "task is active stay as they are."
        ),
        submit=_("Revert"),
        answer=show_the_task,
    )


OFFERS: list[Offer] = []
urlpatterns = [path("tasks/<int:pk>/revisions/<int:number>/revert/", revert, name="revert")]
