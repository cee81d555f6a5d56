"""The outbox: each report's message, and how its delivery went."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from reports.models import Message
from scheduler_site import operations
from scheduler_site.admin.buttons import button
from scheduler_site.admin.manage import lists
from scheduler_site.templatetags.screens import ago, badge, moment
from servers.models import Server

_LOOKS: dict[str, tuple[str, str]] = {
    Message.State.PENDING: ("info", "hourglass_empty"),
    Message.State.SENT: ("good", "check_circle"),
    Message.State.FAILED: ("bad", "cancel"),
    Message.State.ACKNOWLEDGED: ("plain", "done"),
}


class OutboxForm(lists.SearchForm):
    state = forms.ChoiceField(
        label=gettext_lazy("State"), choices=[("", gettext_lazy("Any")), *Message.State.choices]
    )


def _state(message: Message) -> str:
    shown = badge(message.get_state_display(), *_LOOKS[message.state])
    if message.state == Message.State.PENDING and message.tries:
        return format_html("{}<br>{} {}", shown, _("Next try:"), ago(message.next_try_at))
    return shown


def outbox(request: HttpRequest) -> HttpResponse:
    form = OutboxForm(request)
    rows = Message.objects.filter(task__deleted_at=None).select_related("task").order_by("-pk")
    if state := form.chosen.get("state"):
        rows = rows.filter(state=state)
    columns = {
        _("Created"): lambda message: moment(message.created_at),
        _("Task"): lambda message: lists.link("admin:task", message.task),
        _("Event"): Message.get_event_display,
        _("Sent by"): str,
        _("State"): _state,
        _("Tries"): lambda message: message.tries,
        _("Error"): lambda message: message.error,
    }
    return lists.list_page(
        request,
        rows.defer("url", "facts", "text"),
        columns,
        ["task__name", "destination", "error"],
        "manage/outbox.html",
        form,
        title=_("Outbox"),
        empty=_("No report has been due yet. Add one in a task's Report step, or to a project."),
        actions=[(_("Try again now"), "admin:retry_messages")],
        mail_servers=Server.objects.filter(type=Server.Type.SMTP, active=True).only("name"),
    )


@button
def retry(request: HttpRequest) -> str:
    count = operations.retry_messages(request.user, lists.ticked(request, Message.objects.all()))
    text = _("Messages that a worker will try again: %d. Those that were sent are not repeated.")
    messages.success(request, text % count)
    return reverse("admin:outbox")
