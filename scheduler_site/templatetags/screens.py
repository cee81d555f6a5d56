"""Icons, statuses, times and durations, the same on every screen."""

import secrets
from collections.abc import Sequence
from datetime import date, datetime, tzinfo
from functools import cache, lru_cache
from typing import Any

from django import template
from django.forms import BoundField
from django.template import RequestContext
from django.urls import reverse
from django.utils import dateformat, timezone
from django.utils.html import format_html, format_html_join
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from reports.models import Event
from scheduler_site.admin.parts.inputs import leave_checks_to_the_server
from scheduler_site.history import is_backfill
from tasks.models import Execution, Reason, Status, Task, TaskState
from tasks.models.status import MISSES

register = template.Library()
register.filter(is_backfill)

#: The tone and the icon of each status, each reason for attention, and each event.
LOOKS: dict[str, tuple[str, str]] = {
    Status.QUEUED: ("plain", "hourglass_empty"),
    Status.RUNNING: ("info", "play_circle"),
    Status.WAITING: ("info", "pending"),
    Status.OK: ("good", "check_circle"),
    Status.WARNING: ("warn", "warning"),
    Status.ERROR: ("bad", "cancel"),
    Status.TIMEOUT: ("bad", "timer_off"),
    Status.STOPPED: ("plain", "stop_circle"),
    Status.SKIPPED: ("plain", "skip_next"),
    Status.LOST: ("odd", "help"),
    TaskState.Attention.FAILING: ("bad", "cancel"),
    TaskState.Attention.LATE: ("warn", "alarm"),
    TaskState.Attention.AT_RISK: ("warn", "schedule"),
    TaskState.Attention.MISSED: ("warn", "event_busy"),
    TaskState.Attention.PAUSED: ("warn", "pause_circle"),
    Event.FAILED: ("bad", "cancel"),
    Event.RECOVERED: ("good", "check_circle"),
    Event.OUTPUT: ("plain", "terminal"),
    Event.APPROVAL: ("warn", "approval"),
}
NOT_NEEDED_LOOK = ("plain", "check")
_WORDS = dict(Event.choices) | dict(TaskState.Attention.choices) | dict(Status.choices)


@register.simple_tag
@lru_cache(maxsize=256)
def icon(name: str) -> str:
    """One of the Material Symbols, as decoration."""
    return format_html(
        '<span class="material-symbols-outlined dl-icon" aria-hidden="true">{}</span>', name
    )


@register.simple_tag
def badge(text: str, tone: str = "plain", symbol: str = "") -> str:
    """The tones are good, warn, bad, odd, info and plain."""
    return format_html(
        '<span class="dl-badge dl-{}">{}<span>{}</span></span>', tone, symbol and icon(symbol), text
    )


@register.simple_tag
def status(value: str) -> str:
    return badge(str(_WORDS[value]), *LOOKS[value]) if value else ""


@register.simple_tag
def execution_status(value: str, reason: str) -> str:
    """As `status`, but work that was not needed does not look like work that was left undone."""
    if reason == Reason.NOT_NEEDED and value == Status.SKIPPED:
        return badge(str(Reason.NOT_NEEDED.label), *NOT_NEEDED_LOOK)
    return status(value)


@register.simple_tag
def outcome(value: str, reason: str) -> str:
    """As `execution_status`, with the reason for a skip, where no message stands beside it."""
    if value != Status.SKIPPED or reason in ("", Reason.NOT_NEEDED):
        return execution_status(value, reason)
    text = f"{word(value)}: {Reason(reason).label.lower()}"
    return badge(text, *LOOKS[Event.MISSED if reason in MISSES else value])


@register.filter
def shortened(text: str, most: int) -> str:
    """Cut in the middle, since paths and numbered names differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


@register.filter
def word(value: str) -> str:
    return str(_WORDS[value])


@register.filter
def address(pk: int, view: str) -> str:
    """Like the `url` tag for a view with one id, at a tenth of the cost: a list has hundreds."""
    return _address_template(view) % pk


@cache
def _address_template(view: str) -> str:
    return reverse(view, args=[0]).replace("/0/", "/%d/")


@register.simple_tag
def strip(executions: Sequence[Any]) -> str:
    """A bar for each outcome. A list draws 500 bars, so words and zone are looked up once."""
    words = {status: word(status) for status in {each.status for each in executions}}
    zone = timezone.get_current_timezone()
    bars = format_html_join(
        "",
        '<a class="dl-{}" href="{}" tabindex="-1" title="{}"></a>',
        (
            (
                tone(each.status),
                address(each.id, "admin:execution"),
                f"{words[each.status]}, {each.due_at.astimezone(zone):%Y-%m-%d %H:%M %Z}",
            )
            for each in executions
        ),
    )
    return format_html('<span class="dl-strip">{}</span>', bars)


@register.filter
def is_paused(task: Task) -> bool:
    return task.is_paused(timezone.now())


@register.filter
def message(execution: Execution) -> str:
    """The execution's detail; for a skip, with the reason and the due times that it covers."""
    if execution.reason in ("", Reason.DEPENDENCY):
        return execution.detail
    reason, text = execution.get_reason_display(), execution.detail.rstrip(".")
    if not text.startswith(f"{reason}:"):
        text = f"{reason}: {text}" if text else reason
    if execution.skip_count < 2 or not execution.last_due_at:
        return f"{text}."
    count = f"{execution.skip_count:,}{'+' if execution.skip_count_is_partial else ''}"
    span = _("%(count)s due times, up to %(last)s.")
    return f"{text}. " + span % {"count": count, "last": clock(execution.last_due_at)}


@register.simple_tag(takes_context=True)
def live(context: RequestContext, seconds: int = 0) -> str:
    """The attributes of a region that the page's own view refreshes, also after an action."""
    trigger = f"every {seconds}s, acted from:body" if seconds else "acted from:body"
    path = context.request.get_full_path()
    return format_html('data-live hx-get="{}" hx-trigger="{}"', path, trigger)


@register.simple_tag
def launches(view: str, pk: int, has_variables: bool) -> str:
    """A launch button's attributes: it asks for the variables, or launches at once if none."""
    target = address(pk, view)
    if has_variables:
        return format_html('type="button" hx-get="{}" hx-target="#dialog"', target)
    return format_html(
        'form="post" formaction="{}" name="request_key" value="{}"', target, secrets.token_hex(16)
    )


@register.filter
def tone(value: str) -> str:
    return LOOKS[value][0] if value else "plain"


@register.filter
def duration(seconds: float | None) -> str:
    """A duration in at most two units. It is rounded, so it is for display only."""
    if not isinstance(seconds, int | float):
        return ""
    if seconds < 0.9995:
        return _("%d ms") % round(seconds * 1000)
    if seconds < 9.95:
        return _("%s s") % f"{seconds:.2g}"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    units = [(days, _("%d d")), (hours, _("%d h")), (minutes, _("%d min")), (rest, _("%d s"))]
    first = next(index for index, (count, _unit) in enumerate(units) if count)
    return " ".join(unit % count for count, unit in units[first : first + 2] if count)


@register.filter
def clock(at: datetime, zone: tzinfo | None = None) -> str:
    """The time with its zone, as plain text."""
    local = timezone.localtime(at, zone)
    time = local.time().isoformat("seconds" if local.second else "minutes")
    return f"{day(local.date())}, {time} {local.tzname()}"


@register.filter
def day(value: date) -> str:
    return _day(value, value.year != timezone.now().year, get_language())


@lru_cache(maxsize=1024)
def _day(day: date, with_year: bool, _language: str) -> str:
    return dateformat.format(day, "D j M Y" if with_year else "D j M")


@register.filter
def relative(at: datetime) -> str:
    """Such as "3 min ago" or "in 2 h"."""
    ahead = (at - timezone.now()).total_seconds()
    seconds = abs(ahead)
    if seconds < 1:
        return _("now")
    unit = next(
        unit for unit in (86400, 3600, 60, 1) if seconds >= (2 * unit if unit > 60 else unit)
    )
    count = int(seconds // unit)
    span = _("%d min") % count if unit == 60 else duration(count * unit)
    if unit == 3600:
        span = _("%d h") % count
    return (_("in %s") if ahead > 0 else _("%s ago")) % span


@register.simple_tag
def moment(at: datetime | None, zone: tzinfo | None = None) -> str:
    """The time with its zone, then how long ago."""
    if not at:
        return "—"
    return format_html(
        '<time class="dl-nowrap" datetime="{}">{}</time> '
        '<span class="dl-muted dl-nowrap">· {}</span>',
        at.isoformat(),
        clock(at, zone),
        relative(at),
    )


@register.simple_tag
def ago(at: datetime | None) -> str:
    """For a narrow column: how long ago, with the time as a tooltip."""
    if not at:
        return "—"
    return format_html(
        '<time class="dl-nowrap" datetime="{}" title="{}">{}</time>',
        at.isoformat(),
        clock(at),
        relative(at),
    )


@register.filter
def as_input(field: BoundField) -> str:
    leave_checks_to_the_server(field.field.widget)
    return field.as_widget(attrs={"class": "dl-input"})
