"""A server's maintenance windows: no attempt starts on it, or behind it, while one is open."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Exists, OuterRef, Q
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_noop as _

from calendars.zones import format_moment
from servers.models import MaintenanceWindow
from tasks.db.lock import engine_transaction
from tasks.details import Detail, Wording
from tasks.engine.queue.gate import TimedGate
from tasks.models import Execution, Status
from tasks.wakeup import wake_workers

IN_MAINTENANCE = Wording("maintenance", _("Waits for its server's maintenance to end, at {end}."))


class Maintenance(TimedGate):
    name = "maintenance"

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        self._ends = MaintenanceWindow.objects.at(now).ends()

    def blocker(self, waiter: Execution) -> Detail | None:
        if end := self._ends.get(waiter.server_id):
            return IN_MAINTENANCE(end=format_moment(end, timezone.get_current_timezone()))
        return None

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        return execution.server_id is not None

    @classmethod
    def closed(cls, since: datetime, until: datetime) -> Q:
        windows = MaintenanceWindow.objects.during(since, until)
        return Q(Exists(windows.covering(OuterRef("server_id"))))


@receiver(pre_delete, sender=MaintenanceWindow)
def restart_waits_for_a_slot(instance: MaintenanceWindow, **_signal: object) -> None:
    """Restart the wait for a slot, or a deleted window's time would count towards `no_slot`."""
    now = timezone.now()
    if instance.starts_at <= now:
        ended_at = min(instance.ends_at, now)
        with engine_transaction():
            queued = Execution.objects.filter(status=Status.QUEUED, admitted=True)
            closed = MaintenanceWindow.objects.filter(pk=instance.pk).ends()
            held_up = queued.filter(server_id__in=list(closed), admitted_at__lt=ended_at)
            held_up.update(admitted_at=ended_at)
            wake_workers()
