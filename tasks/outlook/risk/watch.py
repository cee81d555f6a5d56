"""A worker's duty: predict the deadlines now and then, and at once after a failure."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Protocol

from django.db.models import Exists, Subquery
from django.utils import timezone

from tasks.engine.controls import risks
from tasks.models import Risk, SystemSettings, Task, TaskState

#: How often it simulates while nothing fails.
EVERY = timedelta(seconds=20)
#: How often it asks whether any task has a deadline, while none has.
_WHILE_IDLE = timedelta(seconds=5)
#: A task that fails each second must not keep it simulating all the time.
_LEAST_REST = timedelta(seconds=2)


class Foresight(Protocol):
    def foresee(self, now: datetime) -> list[risks.Foreseen]: ...

    def close(self) -> None: ...


class RiskWatch:
    def __init__(self, foresight: Foresight, is_my_turn: Callable[[], bool]) -> None:
        self._foresight, self._is_my_turn = foresight, is_my_turn
        #: From when until when it does nothing, and until when only a failure makes it simulate.
        self._since = self._rests_until = self._next_at = timezone.now()
        self._newest_failure: datetime | None = None
        self._error: Exception | None = None

    def check(self) -> None:
        """Call it each second."""
        now = timezone.now()
        if not self._is_my_turn():
            self._error = None
            self._foresight.close()
        elif now < self._since or now >= self._rests_until:
            self._look(now)
        elif self._error:
            # The worker's health check counts a duty as failing only while each call fails.
            raise self._error.with_traceback(None)

    def _look(self, now: datetime) -> None:
        has_deadlines, has_risks, newest_failure = _how_things_stand()
        if not has_deadlines:
            self._foresight.close()
            if has_risks:
                risks.follow([], now)
            self._rest(now, _WHILE_IDLE, _WHILE_IDLE)
        elif (
            self._error
            or not self._since <= now < self._next_at
            or newest_failure != self._newest_failure
        ):
            try:
                foreseen = self._foresight.foresee(now)
            except Exception as error:
                self._rest(now, _WHILE_IDLE, _WHILE_IDLE, error)
                raise
            risks.follow(foreseen, now)
            self._newest_failure = newest_failure
            self._rest(now, max(2 * (timezone.now() - now), _LEAST_REST), EVERY)

    def _rest(
        self, now: datetime, wholly: timedelta, mostly: timedelta, error: Exception | None = None
    ) -> None:
        self._since, self._error = now, error
        self._rests_until, self._next_at = now + min(wholly, EVERY), now + mostly


def _how_things_stand() -> tuple[Any, ...]:
    """One query, whose parts each read a small index."""
    failing = (TaskState.Attention.FAILING, TaskState.Attention.LOST)
    failures = TaskState.objects.exclude(attention="").filter(attention__in=failing)
    row: tuple[Any, ...] = SystemSettings.objects.values_list(
        Exists(Task.objects.filter(deadline__isnull=False, active=True)),
        Exists(Risk.objects.filter(is_open=True)),
        Subquery(failures.order_by("-attention_at").values("attention_at")[:1]),
    ).get()
    return row
