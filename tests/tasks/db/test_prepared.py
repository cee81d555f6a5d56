import re
import uuid
from collections.abc import Collection
from datetime import datetime, timedelta

import pytest
from django.db import connection
from django.db.models import Count
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from tasks.db.prepared import prepared
from tasks.db.row_reader import CannotPrepare
from tasks.engine import controls
from tasks.models import Execution, Schedule, Task
from tests.support.factories import make_task
from tests.support.parts import ON_POSTGRESQL

pytestmark = pytest.mark.django_db


def cells(row):
    return {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}


def test_models_and_their_relations_are_as_the_orm_gives_them():
    def build(ids: Collection[int]):
        return Execution.objects.filter(task__in=ids).select_related("task__server")

    task = make_task("load", locks=["disk"], config_secrets={"token": "hush"})
    controls.launch(task, "operator")
    (ours,), (theirs,) = prepared(build)([task.pk]), build([task.pk])
    assert (cells(ours), cells(ours.task)) == (cells(theirs), cells(theirs.task))
    assert ours.task.server is None
    assert not ours._state.adding


def test_it_is_built_for_the_first_call_only_and_takes_new_arguments_each_time():
    built = []

    @prepared
    def due(until: datetime, name: str):
        built.append(name)
        schedules = Schedule.objects.filter(task__name=name, next_due_at__lte=until)
        return schedules.values_list("task__name", "next_due_at")

    moment = (timezone.now() + timedelta(days=1)).replace(microsecond=0)
    make_task("a", schedules=[{"at": moment.isoformat()}])
    assert due(moment, "a") == [("a", moment)]
    built.clear()
    assert due(moment - timedelta(microseconds=1), "a") == due(moment, "b") == []
    assert built == []


def taking(kind, build):
    build.__annotations__ = {"value": kind}
    return build


def tasks(**lookups):
    return Task.objects.filter(**lookups)


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda: tasks(paused_at__lt=timezone.now()), "a time in it would be frozen"),
        (lambda: tasks(paused_at__date=timezone.localdate()), "a time in it would be frozen"),
        (lambda: tasks(deadline__lt=timezone.now().time()), "a time in it would be frozen"),
        (lambda: tasks(project__in=tasks(paused_at=timezone.now()).values("project")), "a time"),
        (lambda: tasks(name=uuid.uuid4().hex), "a value in it changes"),
        (lambda: tasks(revision=Task.objects.count()), "reads the database"),
        (lambda: tasks().annotate(runs=Count("executions")), "lose their annotations"),
        (lambda: tasks().values("name"), "dicts"),
        (lambda: tasks().values_list("name", named=True), "named tuples"),
        (lambda: tasks().prefetch_related("schedules"), "prefetched"),
        (lambda: tasks().values_list("name").distinct().order_by("pk"), "distinct"),
        (lambda: tasks().using("other"), "default database"),
        (lambda: tasks(pk__in=[]), "never match"),
        (lambda: [tasks()], "return a queryset"),
    ],
)
def test_a_queryset_that_it_would_get_wrong_is_refused(clock, build, complaint):
    with pytest.raises(CannotPrepare, match=f"<lambda> cannot be prepared: .*{complaint}"):
        prepared(build)()


@pytest.mark.parametrize(
    ("kind", "build", "complaint"),
    [
        (int, lambda value: tasks(pk=value) if value else tasks(), "branches on `value`"),
        (int, lambda value: tasks(pk=value, active=value == 1), "branches on `value`"),
        (int, lambda value: tasks(pk=value, active=value != 1), "branches on `value`"),
        (int, lambda value: tasks(pk=value, active=value > 1), "branches on `value`"),
        (datetime, lambda value: tasks(paused_at=value - timedelta(1)), "computes with it"),
        (str, lambda value: tasks(name=f"{value}!"), "computes with it"),
        (str, lambda value: tasks(name=value.lower()), "only be handed to a lookup"),
        (int, lambda value: tasks()[:value], "only be handed to a lookup"),
        (Collection[int], lambda value: tasks(pk__in=sorted(value)), "only be handed to a lookup"),
        (int, lambda value: tasks(), "`value` does not reach"),
    ],
)
def test_an_argument_may_only_be_handed_to_a_lookup(kind, build, complaint):
    with pytest.raises(CannotPrepare, match=complaint):
        prepared(taking(kind, build))(1)


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda value: tasks(), "be hinted"),
        (taking(list[int], lambda value: tasks()), "be hinted"),
        (taking(int | None, lambda value: tasks()), "be hinted"),
        (taking(int, lambda value=1: tasks()), "without a default"),
        (taking(int, lambda *, value: tasks()), "one positional"),
        (taking(int, lambda *value: tasks()), "one positional"),
    ],
)
def test_an_unfit_signature_is_refused_on_import(build, complaint):
    with pytest.raises(CannotPrepare, match=f"`value` must .*{complaint}"):
        prepared(build)


@pytest.mark.parametrize(
    ("arguments", "keywords"), [((), {"value": 1}), ((), {}), ((1, 2), {}), ((None,), {})]
)
def test_a_call_gives_each_argument_by_position(arguments, keywords):
    by_id = prepared(taking(int, lambda value: tasks(pk=value)))
    with pytest.raises(CannotPrepare, match=r"takes exactly \(value\)"):
        by_id(*arguments, **keywords)


def test_a_collection_may_be_empty_or_long_and_its_text_stays_text():
    @prepared
    def named(names: Collection[str]):
        return Task.objects.filter(name__in=names).order_by("pk").values_list("name", flat=True)

    odd = ["""it's "%s", {a} \\ ?""", "NULL", "12", "ñ€😀"]
    for name in [*odd, "other"]:
        make_task(name)
    assert named([]) == []
    assert named({*odd, *(f"none {number}" for number in range(70_000))}) == odd


@pytest.mark.skipif(not ON_POSTGRESQL, reason="about PostgreSQL's planner")
def test_a_collection_narrows_its_table_before_any_join():
    @prepared
    def with_tasks(ids: Collection[int]):
        return Execution.objects.filter(pk__in=ids).select_related("task")

    with CaptureQueriesContext(connection) as queries:
        with_tasks([1, 2])
    with connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN {queries[0]['sql']}")
        assert any("(id = ANY ('{1,2}'" in step for (step,) in cursor.fetchall())


@pytest.mark.skipif(ON_POSTGRESQL, reason="its plans follow the tables' sizes")
def test_no_query_from_due_time_to_result_reads_a_whole_table_that_grows(engine):
    steps = [make_task("first"), make_task("second")]
    group = make_task("batch", members=steps, schedules=[{"every": "1h"}])
    with CaptureQueriesContext(connection) as queries:
        engine.plan()
        engine.sweep()
        engine.run_all()
    assert group.executions.get().status == "ok"
    scans = set()
    with connection.cursor() as cursor:
        for query in queries:
            if query["sql"].split()[0] in ("SELECT", "WITH"):
                cursor.execute(f"EXPLAIN QUERY PLAN {query['sql']}")
                scans |= {step for *_, step in cursor.fetchall() if step.startswith("SCAN")}
    # These indexes hold only what is live, or what an old worker has written. U0 is the workers,
    # and `closed` the servers that are in maintenance.
    indexes = "claimable|admitted|live|pending_pings|old_summaries"
    small = rf"json_each|chosen|closed|systemsettings|U0$|USING INDEX ({indexes})$"
    assert scans
    assert [scan for scan in scans if not re.search(small, scan)] == []
