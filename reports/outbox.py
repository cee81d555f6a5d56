"""Sends the outbox's messages, and tries again when that fails.

Any number of workers may do so: a try claims its message for a lease, which its worker renews.
Each destination has threads of its own, so a silent server holds up only its own messages.
"""

import logging
import threading
import time
import traceback
import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Any

from django.db import InterfaceError, OperationalError, connection
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from dueline import Failure
from reports import attachments, escalation, retention
from reports.delivery import ClaimLost, Delivery, Undeliverable, record
from reports.letter import Letter
from reports.models import Message
from servers.intervals import LEASE_SECONDS
from servers.models import MaintenanceWindow
from tasks.db.lock import turn_to_write
from tasks.db.prepared import prepared
from tasks.masking import storable

if TYPE_CHECKING:
    from tasks.runtime.keeper.client import Keeper

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=LEASE_SECONDS * 4 / 3)
#: Seconds between tries, eight hours in all. After the last, the message has failed.
BACKOFF = (5, 15, 40, 120, 300, 900, 1800, 3600, 7200, 14_400)
#: Seconds after which a running try is shown as stalled. Each answer of a server has a time limit,
#: but one try can need many answers.
STALLED_AFTER = 400
MAX_COURIERS = 32
COURIERS_PER_DESTINATION = 3
MAX_ERROR = 2000


class _Courier(threading.Thread):
    """A thread that sends one destination's due messages, oldest first, until none is left."""

    def __init__(self, type: str, destination: str, keeper: "Keeper") -> None:
        super().__init__(name="courier", daemon=True)
        self.route = (type, destination)
        self.message: Message | None = None
        self.claimed_at = self.leased_at = 0.0
        self._keeper = keeper

    def run(self) -> None:
        type, destination = self.route
        try:
            while message := _claim(_due().filter(type=type, destination=destination)):
                self.claimed_at = self.leased_at = time.monotonic()
                self.message = message
                _deliver(message, self._keeper)
        except (OperationalError, InterfaceError) as error:
            logger.warning("A report waits for the database: %s", str(error).partition("\n")[0])
        finally:
            connection.close()


_couriers: list[_Courier] = []
_couriers_lock = threading.Lock()


def deliver_due(keeper: "Keeper") -> None:
    """Start sending what is due, and return at once. Call it every second: it renews leases."""
    with _couriers_lock:
        _couriers[:] = [courier for courier in _couriers if courier.is_alive()]
        _renew_leases()
        if routes := _due_routes(timezone.now()):
            escalation.release_due()
        for route in routes:
            on_route = sum(courier.route == route for courier in _couriers)
            # Most of the threads are reserved for destinations that have no thread yet.
            limit = MAX_COURIERS // 4 if on_route else MAX_COURIERS
            if on_route < COURIERS_PER_DESTINATION and len(_couriers) < limit:
                _couriers.append(_Courier(*route, keeper))
                _couriers[-1].start()


def finish(keeper: "Keeper", seconds: float) -> None:
    """Send what is due and wait for it, at most this long. For a worker that is about to end."""
    deadline = time.monotonic() + seconds
    deliver_due(keeper)
    while _couriers and time.monotonic() < deadline:
        for courier in list(_couriers)[:1]:
            courier.join(min(1, deadline - time.monotonic()))
        deliver_due(keeper)


def retry(messages: Iterable[Message]) -> int:
    """Retry these messages now, for the recipients who lack them. Returns how many were queued."""
    unsent = _not_being_sent(messages).exclude(state=Message.State.SENT)
    return unsent.update(
        state=Message.State.PENDING,
        tries=0,
        claim="",
        given_up={},
        next_try_at=Now(),
        acknowledged_at=None,
        held_until=None,
    )


def acknowledge(messages: Iterable[Message]) -> int:
    """Take these messages off the dashboard. Those with tries left are still sent."""
    chosen = _among(messages)
    failed = chosen.filter(state=Message.State.FAILED).update(state=Message.State.ACKNOWLEDGED)
    retried = chosen.filter(state=Message.State.PENDING).update(acknowledged_at=timezone.now())
    return failed + retried


def give_up(messages: Iterable[Message]) -> int:
    """Never send these messages, so that their executions can be pruned. Skips any being sent."""
    unsent = _not_being_sent(messages).filter(state__in=Message.UNSENT)
    return unsent.update(state=Message.State.ACKNOWLEDGED, claim="")


def _not_being_sent(messages: Iterable[Message]) -> QuerySet[Message]:
    return _among(messages).filter(Q(claim="") | Q(next_try_at__lte=Now()))


def _among(messages: Iterable[Message]) -> QuerySet[Message]:
    if isinstance(messages, QuerySet):
        return Message.objects.filter(pk__in=messages.values("pk"))
    return Message.objects.filter(pk__in=[message.pk for message in messages])


def _due(now: datetime | None = None) -> QuerySet[Message]:
    now = timezone.now() if now is None else now
    # Waiting for a maintenance window to end uses up no try.
    windows = MaintenanceWindow.objects.at(now)
    in_maintenance = Exists(windows.filter(server=OuterRef("server")))
    pending = Message.objects.filter(state=Message.State.PENDING, next_try_at__lte=Now())
    return pending.filter(held_until=None).exclude(in_maintenance)


@prepared
def _due_routes(now: datetime) -> QuerySet[Message, tuple[str, str]]:
    """With those of the held messages whose time is up, so that an idle pass is one query."""
    released = Message.objects.held().filter(held_until__lte=now)
    return (_due(now) | released).values_list("type", "destination").distinct()


def _claim(due: QuerySet[Message]) -> Message | None:
    claim = uuid.uuid4().hex
    while pk := due.order_by("next_try_at", "pk").values_list("pk", flat=True).first():
        with turn_to_write():
            changes = {"claim": claim, "tries": F("tries") + 1, "next_try_at": Now() + LEASE}
            won = due.filter(pk=pk).update(**changes)
        mine = Message.objects.filter(pk=pk, claim=claim)
        if won and (message := mine.select_related("task__project", "execution").first()):
            return message
    return None


def _renew_leases() -> None:
    for courier in _couriers:
        message = courier.message
        if message and time.monotonic() - courier.leased_at > LEASE.total_seconds() / 8:
            changes: dict[str, Any] = {"next_try_at": Now() + LEASE}
            if time.monotonic() - courier.claimed_at > STALLED_AFTER:
                changes["error"] = "The server has been answering for minutes, without an end."
            with suppress(ClaimLost):
                record(message, **changes)
            courier.leased_at = time.monotonic()


def _deliver(message: Message, keeper: "Keeper") -> None:
    try:
        changes = _try(message, keeper)
        record(message, claim="", **changes)
    except ClaimLost:
        return
    if changes.get("state") != Message.State.SENT:
        retention.give_up_oldest(message)
    elif message.attach:
        attachments.drop_needless()
    if message.execution_id is None:
        retention.drop_old_without_execution(message.task_id)


def _try(message: Message, keeper: "Keeper") -> dict[str, Any]:
    """Send the message once, and return the changes to store in its row."""
    try:
        if message.tries > len(BACKOFF) + 1:
            raise Undeliverable("Its worker ended during the last try.")
        delivery = Delivery(message, Letter(message), keeper)
        import_module(f"reports.channels.{message.type}").send(delivery)
    except (ClaimLost, OperationalError, InterfaceError):
        raise
    except Failure as failure:
        return _failed(message, str(failure), final=isinstance(failure, Undeliverable))
    except Exception as error:
        # Log only the traceback, not the error's text, which can quote a password or a URL.
        logger.error("A report broke at:\n%s", "".join(traceback.format_tb(error.__traceback__)))
        return _failed(message, f"Sending raised {type(error).__name__}.", final=False)
    notes = " ".join(delivery.notes)[:MAX_ERROR]
    return {"state": Message.State.SENT, "sent_at": timezone.now(), "error": notes}


def _failed(message: Message, error: str, final: bool) -> dict[str, Any]:
    error = storable(error)[:MAX_ERROR]
    logger.warning("A report of %s did not reach %s: %s", message.task, message.destination, error)
    if final or message.tries > len(BACKOFF):
        return {"error": error, "state": Message.State.FAILED}
    return {"error": error, "next_try_at": Now() + timedelta(seconds=BACKOFF[message.tries - 1])}
