from contextlib import nullcontext
from datetime import datetime
from weakref import WeakKeyDictionary

import pytest
from django.db import IntegrityError, connection, transaction
from django.db.transaction import TransactionManagementError
from django.test.utils import CaptureQueriesContext

from tasks.db import statements
from tasks.models import Project
from tests.support.parts import ON_POSTGRESQL


@pytest.fixture(params=["unobserved", "logged"])
def either_way(request, db):
    with CaptureQueriesContext(connection) if request.param == "logged" else nullcontext():
        yield


def test_marks_are_djangos(either_way):
    assert statements.run("SELECT %s, '%%s', '5%%'", ["%s"]) == [("%s", "%s", "5%")]
    assert statements.run("SELECT %(a)s, %(b_1)s, %(a)s", {"a": 1, "b_1": 2}) == [(1, 2, 1)]


@pytest.mark.parametrize(
    "text", ["2027-01-04T06:00Z", "2027-01-04T06:00:00.5Z", "2027-01-04T06:00+05:30", None]
)
def test_a_time_is_adapted_as_django_does(text):
    moment = text and datetime.fromisoformat(text)
    assert statements.adapt_moment(moment) == connection.ops.adapt_datetimefield_value(moment)


def test_a_write_gives_no_rows(either_way):
    rename = "UPDATE tasks_project SET name = %s WHERE name = %s"
    assert statements.run(rename, ["a", "default"]) == []
    statements.run_for_each(rename, [["b", "a"], ["c", "b"]])
    assert Project.objects.get().name == "c"


@pytest.mark.parametrize(
    ("run", "values"), [(statements.run, [None]), (statements.run_for_each, [[None]])]
)
def test_errors_are_djangos(either_way, run, values):
    with pytest.raises(IntegrityError), transaction.atomic():
        run("UPDATE tasks_project SET name = %s", values)


def test_a_broken_transaction_takes_no_statement(either_way):
    with transaction.atomic():
        transaction.set_rollback(True)
        with pytest.raises(TransactionManagementError):
            statements.run("SELECT 1", [])


@pytest.mark.skipif(not ON_POSTGRESQL, reason="about PostgreSQL's planner")
def test_a_plan_is_kept_but_not_for_ever(db, monkeypatch):
    def scans_of_the_whole_table():
        statements.run("SELECT name FROM tasks_project WHERE id = %s", [1])
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_stat_get_xact_numscans('tasks_project'::regclass)")
            return cursor.fetchone()[0]

    monkeypatch.setattr(statements, "_PLANS_LAST", float("inf"))
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off")
        before = max(scans_of_the_whole_table() for _ in range(12))
        cursor.execute("SET LOCAL enable_indexscan = on; SET LOCAL enable_seqscan = off")
    assert scans_of_the_whole_table() == before + 1
    monkeypatch.setattr(statements, "_PLANS_LAST", -1)
    assert scans_of_the_whole_table() == before + 1


@pytest.mark.skipif(not ON_POSTGRESQL, reason="about PostgreSQL's sessions")
@pytest.mark.parametrize("has_pooler", [False, True])
def test_no_statement_is_kept_in_a_session_that_may_be_shared(db, monkeypatch, has_pooler):
    monkeypatch.setattr(statements, "_is_direct", WeakKeyDictionary())
    monkeypatch.setattr(statements, "_PLANS_LAST", float("inf"))
    if has_pooler:
        monkeypatch.setattr("psycopg.ConnectionInfo.backend_pid", -7)
    sql = f"SELECT {has_pooler} AS has_pooler"
    assert [statements.run(sql, []) for _ in range(5)] == [[(has_pooler,)]] * 5
    kept = statements.run("SELECT statement FROM pg_prepared_statements", [])
    assert ((sql,) in kept) != has_pooler
