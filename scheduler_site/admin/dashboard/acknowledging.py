"""Acknowledge, on one of the dashboard's rows."""

from datetime import datetime

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest
from django.utils.translation import gettext as _

from scheduler_site.admin.dashboard.folding import folds_of
from scheduler_site.admin.parts.buttons import button
from scheduler_site.admin.parts.rights import Rights, viewable
from scheduler_site.operations.tasks import acknowledge_rows
from tasks import access
from tasks.errors import Refused
from tasks.models import Permission, Task


class _RowForm(forms.Form):
    row = forms.IntegerField()
    #: When the page was made. What has come up since, the user has not seen.
    seen_at = forms.DateTimeField()


@button
def acknowledge(request: HttpRequest) -> None:
    form = _RowForm(request.POST)
    if not form.is_valid():
        raise BadRequest("Choose a row of the dashboard.")
    user, row_id = request.user, form.cleaned_data["row"]
    seen_at: datetime = form.cleaned_data["seen_at"]
    folds = (fold for fold in folds_of(viewable(user)) if any(it.id == row_id for it in fold.own))
    if (fold := next(folds, None)) is None:
        raise Refused(_("That has been put right or acknowledged meanwhile."))
    head, rights = fold.head, Rights(user)
    access.require(user, Permission.LAUNCH, head.project_id)
    # Steps and waiters in a project where the user may not launch stay, as rows of their own.
    mine = [it for it in fold.entries if Permission.LAUNCH in rights.of(it.project_id)]
    acknowledge_rows(user, [it.id for it in mine if it.since <= seen_at])
    names = {"task": Task.with_deleted.get(pk=head.task_id).name, "date": head.date}
    if head.date:
        messages.success(request, _("Acknowledged %(task)s for %(date)s.") % names)
    else:
        messages.success(request, _("Acknowledged the pause of %(task)s. It stays paused.") % names)
