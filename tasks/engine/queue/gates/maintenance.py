"""A server's maintenance windows: no attempt starts on it, or behind it, while one is open."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Exists, Q
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_noop as _

from calendars.zones import format_moment
from servers.models import MaintenanceWindow
from tasks import plugins
from tasks.db.lock import engine_transaction
from tasks.details import Detail, Wording
from tasks.engine.queue.gate import TimedGate
from tasks.models import Execution, NamedServer, Status
from tasks.wakeup import wake_workers

IN_MAINTENANCE = Wording("maintenance", _("Waits for its server's maintenance to end, at {end}."))


class Maintenance(TimedGate):
    name = "maintenance"

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        self._ends = MaintenanceWindow.objects.at(now).ends()
        namings = NamedServer.objects.filter(server__in=list(self._ends))
        ends = [
            (self._ends[server], task) for task, server in namings.values_list("task", "server")
        ]
        #: By task: when the last window of the servers that its settings name ends.
        self._named_ends = {task: end for end, task in sorted(ends)}

    def blocker(self, waiter: Execution) -> Detail | None:
        ends = (self._ends.get(waiter.server_id), self._named_ends.get(waiter.task_id))
        if end := max(filter(None, ends), default=None):
            return IN_MAINTENANCE(end=format_moment(end, timezone.get_current_timezone()))
        return None

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        return bool(execution.server_id or plugins.server_fields_of(execution.task.type))

    @classmethod
    def closed(cls, since: datetime, until: datetime) -> Q:
        windows = MaintenanceWindow.objects.during(since, until)
        naming = NamedServer.objects.filter(server__in=windows.closed_servers()).values("task")
        # Without a window, the database stops at the first condition, which it works out once.
        return Q(Exists(windows)) & (Q(server_id__in=windows.closed_servers()) | Q(task__in=naming))


@receiver(pre_delete, sender=MaintenanceWindow)
def restart_waits_for_a_slot(instance: MaintenanceWindow, **_signal: object) -> None:
    """Restart the wait for a slot, or a deleted window's time would count towards `no_slot`."""
    now = timezone.now()
    if instance.starts_at <= now:
        ended_at = min(instance.ends_at, now)
        with engine_transaction():
            queued = Execution.objects.filter(status=Status.QUEUED, admitted=True)
            closed = MaintenanceWindow.objects.filter(pk=instance.pk).ends()
            naming = NamedServer.objects.filter(server__in=list(closed)).values("task")
            is_on_them = Q(server_id__in=list(closed)) | Q(task__in=naming)
            held_up = queued.filter(is_on_them, admitted_at__lt=ended_at)
            held_up.update(admitted_at=ended_at)
            wake_workers()
