"""A user's broadcasts."""

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from reports import inbox
from reports.models import Event
from scheduler_site.admin.parts.buttons import button
from scheduler_site.admin.parts.filters import PagedForm, page_of
from scheduler_site.admin.parts.pages import go_to, live_page


def inbox_page(request: HttpRequest) -> HttpResponse:
    page = page_of(inbox.listed(request.user), PagedForm(request))
    return live_page(request, "inbox", {"title": _("Inbox"), "page": page})


@button
def read_all(request: HttpRequest, pk: int) -> None:
    """Mark broadcasts as read up to the newest that the page showed. Later ones stay unread."""
    seen = inbox.unread(request.user).filter(pk__lte=pk)
    inbox.mark_read(request.user, seen.values_list("pk", flat=True))


@require_POST
def mark_read(request: HttpRequest, pk: int) -> HttpResponse:
    """Mark a broadcast as read. With `open`, redirect to what the broadcast is about."""
    item = inbox.items(request.user).filter(pk=pk).first()
    if item:
        inbox.mark_read(request.user, [pk])
    if "open" not in request.POST:
        return HttpResponse()
    if item is None:
        return go_to(request, reverse("admin:inbox"))
    if item.execution_id:
        view = "admin:approval" if item.event == Event.APPROVAL else "admin:execution"
        return go_to(request, reverse(view, args=[item.execution_id]))
    return go_to(request, reverse("admin:task", args=[item.task_id]))
