import pytest

from tasks.models import Execution
from tests.support.api import Caller, make_member
from tests.support.factories import make_task


@pytest.fixture(autouse=True)
def report(db):
    variables = [
        {"name": "rate", "type": "decimal", "source": "variable", "value": "1"},
        {"name": "region", "value": "north"},
    ]
    return make_task(
        "report",
        'echo "$rate"',
        parameters=variables,
        schedules=[{"cron": "0 6 * * *"}],
        time_zone="Europe/Madrid",
    )


def test_run_queues_the_task_with_its_variables_as_they_were_written(api, engine):
    queued = api("POST tasks/report/run", b'{"parameters": {"rate": 1.10}}', 201)
    engine.run_all()

    assert (queued["status"], queued["launched_by"]) == ("queued", "admin")
    assert api(f"GET executions/{queued['id']}/log")["text"] == "1.10\n"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"parameters": {"rate": "high"}}, "parameters.rate"),
        ({"parameters": {"rate": ["1"]}}, "parameters.rate"),
        ({"parameters": {"region": "south"}}, "parameters.region"),
        ({"parameter": {"rate": "2"}}, "parameter"),
    ],
)
def test_a_bad_launch_names_its_field_and_queues_nothing(api, body, field):
    assert api.faulty_fields("POST tasks/report/run", body) == [field]
    assert not Execution.objects.exists()


def test_one_key_launches_once_for_each_user_and_task(api):
    make_task("other")
    operator = Caller(make_member("operator", "default"))

    def run(caller, task, **key):
        return caller(f"POST tasks/{task}/run", status=201, **key)["id"]

    first = run(api, "report", idempotency_key="order 7")
    assert run(api, "report", idempotency_key="order 7") == first
    run(api, "report", idempotency_key="order 8")
    run(api, "other", idempotency_key="order 7")
    run(operator, "report", idempotency_key="order 7")
    run(api, "report")
    run(api, "report")
    assert Execution.objects.count() == 6


def test_an_inactive_task_has_no_next_time_and_cannot_be_launched(api):
    state = api("POST tasks/report/deactivate")

    assert (state["active"], state["next_due_at"]) == (False, None)
    assert "inactive" in api("POST tasks/report/run", status=409)["detail"]
    assert api("POST tasks/report/activate")["next_due_at"]


def test_a_pause_ends_at_a_time_in_the_tasks_zone(api):
    state = api("POST tasks/report/pause", {"reason": "audit", "until": "2099-01-01 10:00"})

    assert (state["pause_reason"], state["paused_until"]) == ("audit", "2099-01-01T09:00:00Z")
    assert api("GET tasks/report/state") == state
    assert not api("POST tasks/report/unpause")["paused"]
    assert api("POST tasks/report/pause")["paused"]
    for until in ("soon", "2001-01-01 10:00"):
        assert api.faulty_fields("POST tasks/report/pause", {"until": until}) == ["until"]


def test_skip_next_shows_in_the_state(api):
    assert not api("GET tasks/report/state")["skips_next"]
    assert api("POST tasks/report/skip_next")["skips_next"]


def test_a_backfill_can_be_counted_before_it_is_queued(api):
    days = {"start": "2025-01-01 00:00", "end": "2025-01-02 23:00"}

    counted = api("POST tasks/report/backfill", days | {"dry_run": True})
    assert counted["due_times"] == ["2025-01-01T05:00:00Z", "2025-01-02T05:00:00Z"]
    assert not Execution.objects.exists()

    queued = api("POST tasks/report/backfill", days)
    assert queued["due_times"] == counted["due_times"]
    assert sorted(Execution.objects.values_list("pk", flat=True)) == queued["executions"]
