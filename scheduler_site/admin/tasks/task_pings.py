"""On an outside job's page: its address, a cron line to paste, and renewal."""

import re
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from scheduler_site.admin.parts.dialog_forms import DialogForm
from scheduler_site.admin.parts.lookups import task_for
from scheduler_site.admin.parts.pages import dialog, go_to, way_back
from scheduler_site.admin.parts.refusals import showing_refusals
from scheduler_site.operations.pings import ping_url, renew_ping_url
from tasks import access
from tasks.actions.external import is_external
from tasks.models import Permission, Ping, Task

_CURL = "curl -fsS -m 10 --retry 5 -o /dev/null"
#: Five fields of numbers, and of the names of months and weekdays.
_PLAIN_CRON = re.compile(r"([0-9*/,-]+ +){3}([0-9*/,-]|[a-z]{3})+ +([0-9*/,-]|[a-z]{3})+", re.I)


def how_to_ping(request: HttpRequest, task: Task, rights: set[str]) -> dict[str, Any] | None:
    if not is_external(task.type):
        return None
    if Permission.EDIT not in rights:
        return {"url": ""}
    url, times = ping_url(request.user, task, request.build_absolute_uri("/")), _cron_times(task)
    return {
        "url": url,
        "has_times": bool(times),
        "line": f"{times} {_CURL} {url}/start; your-command; {_CURL} {url}/$?".strip(),
    }


def last_ping(task: Task) -> Ping | None:
    if not is_external(task.type):
        return None
    return task.pings.defer("body").order_by("at", "pk").last()


def renew(request: HttpRequest, pk: int) -> HttpResponse:
    task, form = task_for(request, pk), DialogForm(request)
    access.require(request.user, Permission.EDIT, task.project_id)
    if form.is_valid():
        with showing_refusals(form):
            renew_ping_url(request.user, task)
            messages.success(request, _("%s has a new address. Give it to the job.") % task.name)
            return go_to(request, way_back(request))
    context = {
        "title": _("Renew the address of %s?") % task.name,
        "intro": _(
            "The old one stops working at once. Due times time out until the job has the new one."
        ),
        "submit": _("Renew"),
        "form": form,
    }
    return dialog(request, "ask", context)


def _cron_times(task: Task) -> str:
    """The task's one schedule as a crontab's five fields. Empty unless any cron reads it alike."""
    rules = [schedule.rule for schedule in task.schedules.all()]
    if len(rules) != 1:
        return ""
    (rule,) = rules
    if rule.keys() == {"times"} and len(rule["times"]) == 1:
        hour, minute, *seconds = map(int, rule["times"][0].split(":"))
        return "" if any(seconds) else f"{minute} {hour} * * *"
    cron = rule.get("cron", "")
    return str(cron) if _PLAIN_CRON.fullmatch(cron) else ""
