"""The outbox: each report's message, and how its delivery went."""

from collections.abc import Callable, Mapping
from datetime import datetime

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from reports.models import Message
from scheduler_site import operations
from scheduler_site.admin.manage import lists
from scheduler_site.admin.parts.buttons import button
from scheduler_site.templatetags.screens import ago, badge, moment
from servers.models import MaintenanceWindow, Server

_LOOKS: dict[str, tuple[str, str]] = {
    Message.State.PENDING: ("info", "hourglass_empty"),
    Message.State.SENT: ("good", "check_circle"),
    Message.State.FAILED: ("bad", "cancel"),
    Message.State.ACKNOWLEDGED: ("plain", "done"),
}


#: An escalation that waits is stored as pending, and one that was dropped as acknowledged.
_ESCALATIONS = {"held": Message.State.PENDING, "dropped": Message.State.ACKNOWLEDGED}


class OutboxForm(lists.SearchForm):
    state = forms.ChoiceField(
        label=gettext_lazy("State"),
        choices=[
            ("", gettext_lazy("Any")),
            *Message.State.choices,
            ("held", gettext_lazy("Held escalation")),
            ("dropped", gettext_lazy("Dropped escalation")),
        ],
    )


def _is_dropped(message: Message) -> bool:
    return bool(message.held_until) and message.state == Message.State.ACKNOWLEDGED


def _state(message: Message, maintenance_ends: Mapping[int, datetime]) -> str:
    if _is_dropped(message):
        return format_html("{}<br>{}", badge(_("Dropped"), "plain", "block"), message.error)
    if message.held_until and message.state == Message.State.PENDING:
        text = _("Unless it is put right or acknowledged, it is sent:")
        held = badge(_("Held"), "info", "schedule")
        return format_html("{}<br>{} {}", held, text, ago(message.held_until))
    shown = badge(message.get_state_display(), *_LOOKS[message.state])
    if message.state != Message.State.PENDING:
        return shown
    if end := maintenance_ends.get(message.server_id or 0):
        return format_html("{}<br>{} {}", shown, _("Server maintenance ends:"), ago(end))
    if message.tries:
        return format_html("{}<br>{} {}", shown, _("Next try:"), ago(message.next_try_at))
    return shown


def _cause(message: Message) -> str:
    task, event = lists.link("admin:task", message.task), message.get_event_display()
    if message.execution_id is None:
        return format_html("{}<br>{}", task, event)
    address = reverse("admin:execution", args=[message.execution_id])
    return format_html(
        '{}<br>{} <a class="dl-link" href="{}">#{}</a>', task, event, address, message.execution_id
    )


def _recipients(message: Message, usernames: Mapping[int, str]) -> str:
    users = sorted(usernames.get(pk, _("a deleted user")) for pk in message.user_ids)
    lines = [message, lists.names([*message.to, *users])]
    if message.delivered_to and message.state != Message.State.SENT:
        lines.append(_("Has reached %s.") % lists.names(message.delivered_to))
    return format_html_join("", "<div>{}</div>", ([line] for line in lines if line))


def outbox(request: HttpRequest) -> HttpResponse:
    form = OutboxForm(request)
    rows = Message.objects.filter(task__deleted_at=None).select_related("task").order_by("-pk")
    if state := form.chosen.get("state"):
        is_escalation = state in _ESCALATIONS
        rows = rows.filter(
            state=_ESCALATIONS.get(state, state), held_until__isnull=not is_escalation
        )
    usernames = dict(User.objects.values_list("pk", "username"))
    windows = MaintenanceWindow.objects.at(timezone.now()).order_by("ends_at")
    maintenance_ends = dict(windows.values_list("server", "ends_at"))
    columns: dict[str, Callable[[Message], object]] = {
        _("Created"): lambda message: moment(message.created_at),
        _("Task"): _cause,
        _("To"): lambda message: _recipients(message, usernames),
        _("State"): lambda message: _state(message, maintenance_ends),
        _("Tries"): lambda message: message.tries,
        _("Error"): lambda message: "" if _is_dropped(message) else message.error,
    }
    return lists.list_page(
        request,
        rows.defer("url", "facts", "text"),
        columns,
        ["task__name", "destination", "to", "error"],
        "manage/outbox.html",
        form,
        title=_("Outbox"),
        empty=_("No report has been due yet. Add one in a task's Report step, or to a project."),
        actions=[
            (_("Try again now"), "admin:retry_messages"),
            (_("Give up"), "admin:give_up_messages"),
        ],
        mail_servers=Server.objects.filter(type=Server.Type.SMTP, active=True).only("name"),
    )


@button
def retry(request: HttpRequest) -> str:
    count = operations.retry_messages(request.user, lists.ticked(request, Message.objects.all()))
    text = _("Messages that a worker will try again: %d. Those that were sent are not repeated.")
    messages.success(request, text % count)
    return reverse("admin:outbox")


@button
def give_up(request: HttpRequest) -> str:
    count = operations.give_up_messages(request.user, lists.ticked(request, Message.objects.all()))
    text = _("Messages that will not be sent: %d. Those that are being sent are left alone.")
    messages.success(request, text % count)
    return reverse("admin:outbox")
