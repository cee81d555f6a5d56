"""A note for the next shift."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext_lazy as _

from scheduler_site import operations
from scheduler_site.admin.parts.action_dialog import ActionForm, action_dialog
from scheduler_site.admin.parts.lookups import execution_for
from scheduler_site.admin.parts.offers import Offer
from tasks.models import Permission


class NoteForm(ActionForm):
    note = forms.CharField(label=_("Note"), widget=forms.Textarea({"rows": 4, "autofocus": True}))


def note(request: HttpRequest, pk: int) -> HttpResponse:
    execution = execution_for(request, pk, Permission.LAUNCH)

    def act(form: NoteForm, dry_run: bool) -> operations.Receipt:
        return operations.note(request.user, execution, form.cleaned_data["note"], dry_run)

    return action_dialog(
        request,
        NoteForm(request),
        act,
        title=_("Note on %s") % execution,
        intro=_("For the next shift. It shows on the execution, the dashboard and the Day."),
        submit=_("Add the note"),
    )


OFFERS = [Offer("admin:note", _("Note"), "sticky_note_2", 90, lambda subjects, user: subjects)]
urlpatterns = [path("executions/<int:pk>/note/", note, name="note")]
