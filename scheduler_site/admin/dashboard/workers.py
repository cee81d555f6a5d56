"""The workers, standby, and putting right a clock that went back."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from scheduler_site import operations
from scheduler_site.admin.parts.buttons import button
from scheduler_site.admin.parts.pages import live_page
from scheduler_site.admin.parts.rights import viewable
from tasks.access import require_administrator
from tasks.liveness import live_workers
from tasks.models import Execution, Status, SystemSettings, Worker
from tasks.models.project import Actor

FORMER_WORKERS_SHOWN = 20


def with_busy_slots(workers: list[Worker], user: Actor) -> list[tuple[Worker, int]]:
    running = Execution.objects.filter(viewable(user)).live().filter(status=Status.RUNNING)
    busy = dict(running.values_list("worker_id").annotate(Count("pk")))
    return [(worker, busy.get(worker.pk, 0)) for worker in workers]


def workers_page(request: HttpRequest) -> HttpResponse:
    require_administrator(request.user)
    workers = live_workers()
    former = Worker.objects.exclude(pk__in=[worker.pk for worker in workers])
    context = {
        "title": _("Workers"),
        "workers": with_busy_slots(workers, request.user),
        "former": former.order_by("-heartbeat_at")[:FORMER_WORKERS_SHOWN],
        "system": SystemSettings.load(),
    }
    return live_page(request, "workers", context)


@button
def set_standby(request: HttpRequest, on: bool) -> None:
    operations.set_standby(request.user, on)
    if not on:
        messages.success(request, _("Standby has ended. Each task's missed policy applies."))


@button
def rewind_schedules(request: HttpRequest) -> None:
    count = operations.rewind_schedules(request.user)
    messages.success(request, _("Schedules that now count from the present time: %d.") % count)
