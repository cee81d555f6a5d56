"""/metrics, for Prometheus. Read from the database, so any web process can answer.

Only a web process's own time at the engine's lock comes from its memory.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from django.db.models import Count, Min, Sum
from django.db.models.functions import Coalesce, Greatest
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from reports.models import Message
from scheduler_site.api.authentication import token_or_login
from scheduler_site.api.health import failing_duties, is_planning
from tasks.db import lock_times
from tasks.liveness import live_workers
from tasks.models import Execution, Schedule, Status, SystemSettings, Tally, Task, TaskState, Worker
from tasks.models.project import Actor
from tasks.models.status import LIVE


@token_or_login
def metrics(request: HttpRequest) -> HttpResponse:
    text = generate_latest(_VisibleMetrics(request.user))
    return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _VisibleMetrics(Collector):
    def __init__(self, user: Actor) -> None:
        self.user = user
        self.tasks = Task.objects.visible_to(user)

    def collect(self) -> Iterable[Metric]:
        workers = live_workers()
        return [
            *self._scheduler(workers),
            *_lock_metrics(workers),
            *self._queue(),
            *self._outcomes(),
            self._outbox(),
        ]

    def _scheduler(self, workers: list[Worker]) -> Iterator[Metric]:
        running = [worker for worker in workers if worker.state == Worker.State.RUNNING]
        states = {state: sum(each.state == state for each in workers) for state in Worker.ALIVE}
        yield _gauge("planning", "1 if a live worker is planning.", is_planning())
        yield _gauge("failing_duties", "Workers' duties that keep failing.", len(failing_duties()))
        yield _gauge("standby", "1 while on standby.", SystemSettings.load().standby)
        yield _gauge_by("workers", "Live workers.", "state", states)
        yield _gauge("slots", "Slots of running workers.", sum(each.slots for each in running))

    def _queue(self) -> Iterator[Metric]:
        overdue = Schedule.objects.filter(task__in=self.tasks, next_due_at__lt=timezone.now())
        unplanned = overdue.aggregate(since=Min("next_due_at"))["since"]
        yield _gauge(
            "planning_lag_seconds", "Age of the oldest unplanned due time.", _age(unplanned)
        )

        live = Execution.objects.visible_to(self.user).live()
        ready = live.claimable()
        since = Greatest(
            Coalesce("admitted_at", "created_at"), Coalesce("not_before", "created_at")
        )
        waiting = ready.aggregate(since=Min(since))["since"]
        yield _gauge("queue_lag_seconds", "The longest current wait for a slot.", _age(waiting))

        by_status = live.without_items().values_list("status").annotate(Count("pk"))
        counts = dict.fromkeys(LIVE, 0) | dict(by_status)
        yield _gauge_by("live_executions", "Executions that have not ended.", "status", counts)

    def _outcomes(self) -> Iterator[Metric]:
        today = Tally.objects.filter(task__in=self.tasks, day=timezone.localdate())
        counts = {status: 0 for status in Status.values if status not in LIVE}
        counts |= dict(today.values_list("status").annotate(Sum("count")))
        yield _gauge_by("outcomes_today", "Executions that ended since midnight.", "status", counts)

        labels = ["project", "task"]
        successes = GaugeMetricFamily(
            "dueline_task_last_success_timestamp_seconds",
            "When an active task last succeeded; 0 if never.",
            labels=labels,
        )
        streaks = GaugeMetricFamily(
            "dueline_task_failure_streak", "An active task's failures in a row.", labels=labels
        )
        rows = TaskState.objects.filter(task__in=self.tasks.filter(active=True)).values_list(
            "task__project__name", "task__name", "succeeded_at", "failure_streak"
        )
        for project, task, succeeded_at, streak in rows:
            successes.add_metric([project, task], succeeded_at.timestamp() if succeeded_at else 0)
            streaks.add_metric([project, task], streak)
        yield successes
        yield streaks

    def _outbox(self) -> Metric:
        unsent = Message.objects.visible_to(self.user).unsent()
        counts = dict.fromkeys(Message.UNSENT, 0)
        counts |= dict(unsent.values_list("state").annotate(Count("pk")))
        return _gauge_by("outbox_messages", "Reports that have not been sent.", "state", counts)


def _lock_metrics(workers: list[Worker]) -> Iterator[Metric]:
    """A series for each process, since a total would fall whenever a worker stops."""
    by_process = {f"worker-{each.pk}": each.lock_times for each in workers if each.lock_times}
    by_process[f"web-{os.getpid()}"] = lock_times.of_this_process()
    minutes = lock_times.RECENT_SECONDS // 60
    for kind, meaning in (("wait", "waiting for"), ("hold", "holding")):
        totals = SummaryMetricFamily(
            f"dueline_lock_{kind}_seconds",
            f"Time spent {meaning} the engine's lock.",
            labels=["process"],
        )
        longest = GaugeMetricFamily(
            f"dueline_lock_longest_{kind}_seconds",
            f"The longest {kind} that ended in the last {minutes} minutes.",
            labels=["process"],
        )
        for process, times in by_process.items():
            totals.add_metric([process], times[kind]["count"], times[kind]["sum"])
            longest.add_metric([process], times[kind]["longest"])
        yield totals
        yield longest


def _age(moment: datetime | None) -> float:
    return max((timezone.now() - moment).total_seconds(), 0) if moment else 0


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"dueline_{name}", meaning, value)


def _gauge_by(name: str, meaning: str, label: str, values: Mapping[Any, int]) -> Metric:
    gauge = GaugeMetricFamily(f"dueline_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([str(key)], value)
    return gauge
