"""The warning before a deadline is missed."""

from concurrent.futures import ThreadPoolExecutor
from datetime import time

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from reports import escalation
from reports.models import Message
from reports.rules import replace_reports
from tasks.db.lock import holds_lock
from tasks.engine import controls
from tasks.engine.controls import acknowledging, pruning, risks
from tasks.models import Attention, Project, Risk, Task
from tasks.outlook.day import day_for
from tasks.outlook.risk.foresight import foresee
from tasks.outlook.risk.watch import RiskWatch
from tasks.outlook.simulator import present
from tests.reports.conftest import EMAIL, deliver, mail, member  # noqa: F401
from tests.support.factories import make_task
from tests.support.screens import words

AT_ONE = [{"times": ["01:00"]}]
PAGE = {"type": "maintain", "maintain": "page", "when": ["at_risk"]}
HOUR = 3600


class InThisProcess:
    def __init__(self):
        self.calls = 0

    def foresee(self, now):
        assert not holds_lock()
        self.calls += 1
        return foresee(now)

    def close(self):
        pass


@pytest.fixture
def watch(night):
    """Moves the night to a time of 4 January, and lets the watch look."""
    duty = RiskWatch(foresight := InThisProcess(), lambda: True)

    def at(moment):
        night.at(moment if "-" in moment else f"2027-01-04 {moment}")
        duty.check()

    at.foresight, at.duty = foresight, duty
    return at


def chain(*rules):
    """Usually it ends at 04:00, with an hour to spare."""
    extract = make_task("extract", schedules=AT_ONE, expected=HOUR)
    load = make_task(
        "load", schedules=AT_ONE, waits_for=[extract], expected=2 * HOUR, deadline=time(5)
    )
    replace_reports({load: list(rules)})
    return extract, load


def at_risk():
    rows = Attention.objects.filter(kind="at_risk").order_by("task__name")
    return list(rows.values_list("task__name", flat=True))


def messages():
    return list(Message.objects.order_by("pk").values_list("task__name", "event", "state"))


def test_a_slow_run_is_reported_once_before_the_deadline(watch, night, admin_client):
    chain(PAGE)
    watch("01:00")
    watch("02:59")
    assert (at_risk(), messages()) == ([], [])

    watch("03:01")
    watch("03:25")

    assert messages() == [("load", "at_risk", "pending")]
    assert Message.objects.get().facts["detail"] == (
        "It is expected to end at 05:01, about 1 min after its deadline, 05:00. "
        "extract is running 1 h 1 min longer than usual. The critical path is extract → load."
    )
    admin_client.force_login(User.objects.get())
    assert "At risk load for Mon 2027-01-04 It is expected to end at 05:25" in words(
        admin_client.get("/")
    )
    night.end("extract")
    night.end("load")
    assert at_risk() == []


def test_a_failure_is_seen_at_once_even_before_the_task_is_due(watch, night):
    extract = make_task("extract", schedules=AT_ONE, expected=60)
    late = [{"times": ["04:00"]}]
    load = make_task("load", schedules=late, waits_for=[extract], expected=60, deadline=time(5))
    replace_reports({load: [PAGE]})
    watch("01:00")
    watch("01:00:03")
    assert watch.foresight.calls == 1

    night.end("extract", "error")
    watch("01:00:04")

    assert (
        Message.objects.get()
        .facts["detail"]
        .startswith("extract failed. If that is put right now, it is expected to end at 04:01.")
    )


@pytest.mark.parametrize(("next_due", "expected"), [("02:00", []), ("05:30", ["load"])])
def test_its_own_failure_is_no_risk_if_its_next_run_is_in_time(watch, night, next_due, expected):
    make_task("load", schedules=[{"times": ["01:00", next_due]}], expected=60, deadline=time(5))
    watch("01:00")
    night.end("load", "error")

    watch("01:01")

    assert at_risk() == expected


def test_a_risk_that_goes_and_returns_is_listed_again_but_not_reported_again(watch, night):
    chain(PAGE)
    watch("01:00")
    night.end("extract", "error")
    watch("01:01")
    controls.run_again(night.last("extract"), "operator")
    watch("01:02")
    assert at_risk() == []

    night.end("extract", "error")
    watch("01:03")

    assert at_risk() == ["load"]
    assert len(messages()) == 1


def test_each_date_has_its_own_warning(watch, night):
    chain(PAGE)
    for day in ("04", "05"):
        watch(f"2027-01-{day} 01:00")
        night.end("extract", "error")
        watch(f"2027-01-{day} 01:01")

    assert sorted(day.day for day in Message.objects.values_list("business_date", flat=True)) == [
        4,
        5,
    ]


def test_an_acknowledged_risk_stays_off_the_dashboard(watch):
    _extract, load = chain(PAGE | {"after": "15m"})
    watch("01:00")
    watch("03:10")

    controls.acknowledge([load], "operator")
    watch("03:30")
    escalation.release_due()

    assert (at_risk(), messages()) == ([], [("load", "at_risk", "acknowledged")])


def test_all_is_not_well_while_an_acknowledged_risk_lasts(watch, night, admin_client):
    extract, load = chain()
    watch("01:00")
    night.end("extract", "error")
    watch("01:10")
    controls.acknowledge([extract, load], "operator")
    admin_client.force_login(User.objects.get())
    assert "1 deadline is still at risk" in words(admin_client.get("/"))

    controls.run_again(night.last("extract"), "operator")
    watch("01:20")
    assert "All is well" in words(admin_client.get("/"))


def test_an_escalation_is_dropped_with_its_risk_and_starts_again_with_it(watch, night):
    chain(PAGE | {"after": "15m"})
    watch("01:00")

    def fail_and_repair(fails_at, repaired_at):
        night.end("extract", "error")
        watch(fails_at)
        watch(repaired_at)
        escalation.release_due()
        controls.run_again(night.last("extract"), "operator")
        watch(f"{repaired_at}:30")

    fail_and_repair("01:01", "01:05")
    fail_and_repair("01:10", "01:30")
    fail_and_repair("01:31", "01:50")

    assert [state for *_, state in messages()] == ["acknowledged", "pending", "acknowledged"]


def test_an_escalation_is_sent_although_the_deadline_passes_meanwhile(watch, night, admin_client):
    task = make_task("load", schedules=AT_ONE, expected=60, deadline=time(1, 10))
    replace_reports({task: [PAGE | {"after": "15m"}]})
    watch("01:00")
    night.end("load", "error")
    for moment in ("01:01", "01:11", "01:17"):
        watch(moment)

    escalation.release_due()

    assert Message.objects.unsent().get().event == "at_risk"


def test_one_failure_with_many_deadlines_is_one_report_and_one_row(watch, night, admin_client):
    replace_reports({Project.objects.get(): [PAGE]})
    extract = make_task("extract", schedules=AT_ONE)
    for number in range(60):
        make_task(f"load-{number}", schedules=AT_ONE, waits_for=[extract], deadline=time(5))
    watch("01:00")
    night.end("extract", "error")

    watch("01:01")

    assert (len(at_risk()), len(messages())) == (60, 1)
    admin_client.force_login(User.objects.get())
    page = words(admin_client.get("/"))
    assert "And 57 more deadlines are at risk." in page


def test_a_past_date_is_never_at_risk(watch, night):
    _extract, load = chain(PAGE)
    watch("01:00")
    night.end("extract")
    night.end("load")
    night.at("2027-01-04 01:01")
    controls.launch(load, "operator", date=timezone.now().date().replace(day=3))

    watch("04:59")

    assert (at_risk(), messages()) == ([], [])


def test_work_that_succeeds_during_the_simulation_is_not_reported(night, clock):
    chain(PAGE)
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 03:30")
    foreseen = foresee(seen_at := timezone.now())
    assert foreseen
    clock.advance(seconds=1)
    night.end("extract")
    night.end("load")

    risks.follow(foreseen, seen_at)

    assert (at_risk(), messages()) == ([], [])


def test_removing_the_last_deadline_takes_its_row_away(watch):
    chain()
    watch("01:00")
    watch("03:30")
    assert at_risk() == ["load"]

    Task.objects.update(deadline=None)
    watch("03:31")

    assert at_risk() == []


def test_without_deadlines_it_asks_once_in_five_seconds_and_never_simulates(watch, clock):
    make_task("extract", schedules=AT_ONE)
    with CaptureQueriesContext(connection) as queries:
        for _second in range(10):
            watch.duty.check()
            clock.advance(seconds=1)

    assert (len(queries), watch.foresight.calls) == (2, 0)


def test_another_workers_turn_costs_nothing(night, django_assert_num_queries):
    chain()
    with django_assert_num_queries(0):
        RiskWatch(InThisProcess(), lambda: False).check()


def test_a_broken_simulation_keeps_failing_without_being_repeated_each_second(watch, clock):
    chain()
    tries = []

    def broken(now):
        tries.append(now)
        raise RuntimeError("broken")

    watch.foresight.foresee = broken
    for _second in range(6):
        with pytest.raises(RuntimeError):
            watch.duty.check()
        clock.advance(seconds=1)

    assert len(tries) == 2


def test_old_risks_are_tidied_away(watch, clock, monkeypatch):
    monkeypatch.setattr(pruning, "PAUSE", 0)
    chain()
    watch("01:00")
    watch("03:30")
    assert Risk.objects.exists()

    clock.advance(days=402)
    pruning.tidy()

    assert not Risk.objects.exists()


def test_the_mail_names_no_task_that_its_reader_may_not_know(mail, deliver, watch, other_project):  # noqa: F811
    wages = make_task(
        "wages", schedules=AT_ONE, expected=2.5 * HOUR, locks=["db"], project=other_project
    )
    later = [{"times": ["01:05"]}]
    load = make_task("load", schedules=later, expected=2.5 * HOUR, locks=["db"], deadline=time(5))
    member("viewer", "viewer")
    User.objects.create_superuser("root", "root@example.com")
    replace_reports({load: [EMAIL | {"when": ["at_risk"], "users": ["root", "viewer"]}]})
    watch("01:00")

    deliver()

    texts = {sent["To"]: sent.get_body(["plain"]).get_content() for sent in mail.mails}
    assert {sent["Subject"] for sent in mail.mails} == {"load: AT_RISK"}
    assert all("expected to end at 06:00" in text for text in texts.values())
    assert "wages → load" in texts.pop("root@example.com")
    assert texts.keys() == {"viewer@example.com", "ops@example.com"}
    assert not any(wages.name in text or "hidden" in text for text in texts.values())


def test_each_project_is_told_only_of_its_own_risks(mail, deliver, watch, other_project):  # noqa: F811
    wages = make_task("wages", schedules=AT_ONE, expected=HOUR, project=other_project)
    waiting = {"schedules": AT_ONE, "waits_for": [wages], "deadline": time(3)}
    payslips = make_task("payslips", project=other_project, **waiting)
    fetch = make_task("fetch", schedules=AT_ONE, waits_for=[wages])
    load = make_task("load", schedules=AT_ONE, waits_for=[fetch], deadline=time(3))
    replace_reports({task: [EMAIL | {"when": ["at_risk"]}] for task in (load, payslips)})
    watch("01:00")
    watch("02:59:30")

    deliver()

    texts = {sent["Subject"]: sent.get_body(["plain"]).get_content() for sent in mail.mails}
    assert "wages is running 1 h longer than usual" in texts["payslips: AT_RISK"]
    assert (
        "Work of another project holds it up. The critical path is fetch → load."
        in texts["load: AT_RISK"]
    )
    assert "The same cause holds up fetch." in texts["load: AT_RISK"]
    assert "same cause" not in texts["payslips: AT_RISK"]


def test_acknowledging_a_lateness_takes_the_risk_that_foretold_it(watch, night, admin_client):
    chain()
    for moment in ("01:00", "03:30", "05:01"):
        watch(moment)
    admin_client.force_login(User.objects.get())
    assert at_risk() == ["load"]
    assert "It is expected to end" not in words(admin_client.get("/"))

    acknowledging.acknowledge_rows(acknowledging.rows_of(night.last("load")), "operator")
    watch("05:02")

    assert not Attention.objects.exists()


@pytest.mark.parametrize(
    "find_risks",
    [lambda: foresee(timezone.now()), lambda: [it for it in day_for(None).rows if it.is_at_risk]],
    ids=["watch", "day"],
)
def test_a_launch_while_it_reads_neither_waits_nor_is_a_risk(
    transactional_db, night, engine, clock, monkeypatch, find_risks
):
    chain()
    clock.set("2027-01-04 01:00")
    read_live = present.read_live

    def plan():
        engine.plan()
        connection.close()

    def read_live_and_plan(*arguments):
        live = read_live(*arguments)
        with ThreadPoolExecutor() as pool:
            pool.submit(plan).result()
        return live

    monkeypatch.setattr(present, "read_live", read_live_and_plan)

    assert find_risks() == []
    assert night.running() == ["extract"]


@pytest.mark.parametrize("ending", ["ok", "error"])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"timeout": HOUR // 2}, "load is expected to time out."),
        ({}, "load alone takes about 1 h."),
    ],
)
def test_a_step_that_a_rerun_has_yet_to_reach_is_not_blamed_for_its_last_run(
    night, ending, fields, cause
):
    load = make_task("load", expected=HOUR)
    steps = [make_task("extract", expected=60), load]
    make_task("night", members=steps, schedules=AT_ONE)
    make_task("report", waits_for=[load], schedules=[{"times": ["04:00"]}], deadline=time(4, 30))
    night.at("2027-01-04 01:00")
    night.end("extract")
    night.at("2027-01-04 03:59")
    night.end("load", ending)
    Task.objects.filter(pk=load.pk).update(**fields)
    controls.run_again(night.last("night"), "operator")
    assert night.at("2027-01-04 04:00") == ["extract"]

    (risk,) = foresee(timezone.now())

    assert cause in str(risk.detail)
