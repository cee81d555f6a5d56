import os
from datetime import timedelta

from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from reports.models import Message
from tasks.db import lock_times
from tasks.engine import controls
from tasks.models import Execution, Project, Schedule
from tests.support.api import Caller, make_member
from tests.support.engine import Engine
from tests.support.factories import make_task

ODD_NAME = 'a "quoted" \\ name'


def samples(caller):
    families = text_string_to_metric_families(caller.client.get("/metrics").text)
    return {
        (sample.name.removeprefix("dueline_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_the_metrics_tell_lag_queue_outcomes_and_outbox_of_what_the_user_may_view(api, engine):
    good, bad = make_task(ODD_NAME), make_task("bad", "exit 1", schedules=[{"every": "1h"}])
    for task in (good, bad, bad):
        controls.launch(task, "admin")
    engine.run_all()
    waiting = controls.launch(good, "admin")
    an_hour_ago = timezone.now() - timedelta(hours=1)
    Execution.objects.filter(pk=waiting.pk).update(admitted_at=an_hour_ago, created_at=an_hour_ago)
    Schedule.objects.update(next_due_at=an_hour_ago - timedelta(hours=1))
    Message.objects.create(task=bad, state="failed")

    seen = samples(api)

    assert seen["planning_lag_seconds",] // 3600 == 2
    assert seen["queue_lag_seconds",] // 3600 == 1
    assert (
        seen["task_last_success_timestamp_seconds", "default", ODD_NAME] > an_hour_ago.timestamp()
    )
    assert seen.items() >= {
        (("live_executions", "queued"), 1),
        (("outcomes_today", "ok"), 1),
        (("outcomes_today", "error"), 2),
        (("task_last_success_timestamp_seconds", "default", "bad"), 0),
        (("task_failure_streak", "default", "bad"), 2),
        (("outbox_messages", "failed"), 1),
        (("workers", "running"), 1),
    }

    Project.objects.create(name="elsewhere")
    outside = samples(Caller(make_member("viewer", "elsewhere")))
    told = {key for key, value in outside.items() if value and not key[0].startswith("lock_")}
    assert told - {("planning",)} == {
        ("workers", "running"),
        ("slots",),
    }
    assert not any("default" in key for key in outside)


def test_time_at_the_lock_comes_from_each_workers_heartbeat_and_from_the_web_process(
    api, engine, monkeypatch
):
    silent = Engine(engine.keeper, "has stored no figures, like an older release")
    with monkeypatch.context() as in_the_worker:
        for name, seconds in (("waits", [1, 2]), ("holds", [8, 4])):
            in_the_worker.setattr(lock_times, name, durations := lock_times.Durations())
            for each in seconds:
                durations.add(1e12, 1e12 + each)
        engine.registration.beat()
    worker, web = f"worker-{engine.worker.pk}", f"web-{os.getpid()}"
    task = make_task("load")

    before = samples(api)
    controls.launch(task, "admin")
    after = samples(api)

    assert {key[0]: value for key, value in after.items() if worker in key} == {
        "lock_wait_seconds_count": 2,
        "lock_wait_seconds_sum": 3,
        "lock_longest_wait_seconds": 2,
        "lock_hold_seconds_count": 2,
        "lock_hold_seconds_sum": 12,
        "lock_longest_hold_seconds": 8,
    }
    assert after["lock_hold_seconds_count", web] == before["lock_hold_seconds_count", web] + 1
    assert not any(f"worker-{silent.worker.pk}" in key for key in after)
