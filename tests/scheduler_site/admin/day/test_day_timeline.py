import re
from datetime import UTC, date, datetime, timedelta

from django.utils import timezone

from scheduler_site.admin.day.day_timeline import Scale, scale_of, timeline
from tasks.models import Project, Task
from tasks.outlook.day import Day, DayDeadline, DayRun, DeadlineState, Row, State

MIDNIGHT = datetime(2027, 1, 4, tzinfo=UTC)


def at(hours):
    return None if hours is None else MIDNIGHT + timedelta(hours=hours)


def row(pk, state, due, started=None, finished=None, expected=(None, None), deadline=None):
    times = map(at, (due, started, finished, *expected))
    run = DayRun(state, None, "", None, None, *times, "ok")
    due_by = deadline and DayDeadline(at(deadline), DeadlineState.AT_RISK, run.expected_end)
    return Row(Task(pk=pk, name=f"t{pk}", project=Project(name="p")), run, [run], deadline=due_by)


def day_of(*rows, now):
    return Day(date=date(2027, 1, 4), now=at(now), starts_at=at(0), ends_at=at(24), rows=list(rows))


def marks(row, now):
    """Each as its classes and the hours at which it starts and ends."""
    day = day_of(row, now=now)
    scale = scale_of(day, day.rows, "day")
    (section,) = timeline(day, day.rows, "day", 1)["sections"]
    found = re.findall(
        r'class="(.*?)" style="left:(.*?)%;width:(.*?)%', section["tracks"][0]["marks"]
    )

    def hours(percent):
        moment = scale.start + (scale.end - scale.start) * percent / 100
        return round((moment - MIDNIGHT) / timedelta(hours=1), 1)

    return [
        (kind.replace("dl-", ""), hours(float(left)), hours(float(left) + float(width)))
        for kind, left, width in found
    ]


def test_a_running_task_has_its_wait_its_past_its_rest_and_its_overrun():
    running = row(1, State.RUNNING, due=1, started=2, expected=(2, 7), deadline=6)

    assert marks(running, now=3) == [
        ("waited", 1, 2),
        ("bar info", 2, 3),
        ("bar expected info", 3, 7),
        ("overdue", 6, 7),
        ("due bad", 6, 6),
    ]


def test_a_failure_keeps_its_bar_beside_the_rerun_that_is_assumed():
    failed = row(1, State.FAILED, due=1, started=1, finished=2, expected=(4, 5))

    assert marks(failed, now=4) == [("bar bad", 1, 2), ("bar expected plain", 4, 5)]


def test_a_task_that_will_never_start_waits_until_now():
    assert marks(row(1, State.WAITING, due=1), now=4) == [("waited", 1, 4)]


def test_the_scale_fits_the_batch_and_not_an_unrelated_task():
    batch = row(1, State.COMING, due=1, expected=(1, 2), deadline=6)
    day = day_of(batch, row(2, State.COMING, due=22, expected=(22, 23)), now=0.5)

    fitted, whole = (scale_of(day, day.rows, span) for span in ("", "day"))

    assert at(0) < fitted.start < day.now
    assert at(6) < fitted.end < at(7)
    assert whole.start < at(0) < at(24) < whole.end


def test_the_ticks_tell_the_time_when_the_clock_changes():
    start = datetime(2027, 3, 27, 23, tzinfo=UTC)

    with timezone.override("Europe/Madrid"):
        ticks = Scale(start, start + timedelta(hours=8)).ticks()

    assert ticks[:4] == [(0, "Sun 28"), (12.5, "01:00"), (25, "03:00"), (37.5, "04:00")]
