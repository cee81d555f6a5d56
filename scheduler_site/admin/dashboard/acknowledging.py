"""Acknowledge, on one of the dashboard's rows."""

from datetime import datetime

from django import forms
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from scheduler_site.admin.dashboard.folding import folds_of
from scheduler_site.admin.parts.action_dialog import tell, undo_address
from scheduler_site.admin.parts.rights import Rights, viewable
from scheduler_site.operations.tasks import acknowledge_rows
from scheduler_site.templatetags.screens import clock
from tasks import access
from tasks.models import Acknowledgement, Permission, Task
from tasks.models.project import Actor


class _RowForm(forms.Form):
    row = forms.IntegerField()
    #: When the page was made. What has come up since, the user has not seen.
    seen_at = forms.DateTimeField()


def acknowledge(request: HttpRequest) -> HttpResponse:
    form = _RowForm(request.POST)
    if not form.is_valid():
        raise BadRequest("Choose a row of the dashboard.")
    user, row_id = request.user, form.cleaned_data["row"]
    seen_at: datetime = form.cleaned_data["seen_at"]
    folds = (fold for fold in folds_of(viewable(user)) if any(it.id == row_id for it in fold.own))
    if (fold := next(folds, None)) is None:
        return tell(request, _why_it_is_gone(user, row_id), "info")
    head, rights = fold.head, Rights(user)
    access.require(user, Permission.LAUNCH, head.project_id)
    # Steps and waiters in a project where the user may not launch stay, as rows of their own.
    mine = [it for it in fold.entries if Permission.LAUNCH in rights.of(it.project_id)]
    batch = acknowledge_rows(user, [it.id for it in mine if it.since <= seen_at])
    names = {"task": Task.with_deleted.get(pk=head.task_id).name, "date": head.date}
    text = _("Acknowledged %(task)s for %(date)s.")
    if not head.date:
        text = _("Acknowledged the pause of %(task)s. It stays paused.")
    return tell(request, text % names, "good", undo_address(head.task_id, batch))


def _why_it_is_gone(user: Actor, row_id: int) -> str:
    if kept := Acknowledgement.objects.filter(viewable(user), pk=row_id).first():
        values = {"by": kept.by, "at": clock(kept.at)}
        return _("That was acknowledged meanwhile, by %(by)s on %(at)s.") % values
    return _("That has been put right meanwhile.")
