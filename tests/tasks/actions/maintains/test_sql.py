import csv
import io
import sqlite3
from contextlib import closing
from datetime import date
from decimal import Decimal

import psycopg
import pytest
from django.db import connection
from django.db.utils import ConnectionHandler

from dueline.output import MemoryOutput
from tasks.actions.maintains import datasources
from tasks.actions.maintains.statements import Statement, parse
from tasks.actions.maintains.transactions import StatementFailed, transaction_on
from tasks.models import Project
from tests.support.definitions import apply
from tests.support.parts import wait_for

COUNTING = "with recursive n(i) as (select 1 union all select i + 1 from n)"


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def ledger_url(request, tmp_path_factory):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path_factory.mktemp('ledger')}/ledger.sqlite3"
    server = request.getfixturevalue("postgresql")
    return server.url(server.create_database())


@pytest.fixture
def ledger(maintains, ledger_url, monkeypatch):
    """The default datasource, with an empty table. Call it to ask it from outside."""
    monkeypatch.setenv("DUELINE_DATASOURCE_DEFAULT", ledger_url)

    def ask(sql):
        if ledger_url.startswith("sqlite"):
            database = sqlite3.connect(ledger_url.removeprefix("sqlite:///"), isolation_level=None)
        else:
            database = psycopg.connect(ledger_url, autocommit=True)
        with closing(database):
            cursor = database.execute(sql)
            return cursor.description and cursor.fetchall()

    ask("drop table if exists entry")
    ask("create table entry (id integer primary key, note text, amount numeric, day date)")
    return ask


def rows(outcome):
    assert (outcome.status, outcome.result_format) == ("ok", "csv"), outcome.detail
    return list(csv.reader(io.StringIO(outcome.result, newline="")))


def test_values_are_bound_and_the_final_rows_are_csv(maintains, ledger):
    note = 'x\'); drop table entry; -- 100% "é", :id\nnext'
    maintains.sql("""
        insert into entry values (:id, :note, :amount, :day);  -- 5% :unused
        select 1;
        select id % 4 as rest, note, amount, day, null as "nothing", '%s :id' as plain
        from entry where note like '%100%%' and id = :id and amount > :amount - 1;
    """)
    values = {"id": 7, "note": note, "amount": Decimal("-1.5"), "day": date(2027, 1, 2)}
    assert rows(maintains.run(parameters=values)) == [
        ["rest", "note", "amount", "day", "nothing", "plain"],
        ["3", note, "-1.5", "2027-01-02", "", "%s :id"],
    ]
    assert maintains.output == "Statement 1: 1 row\nStatement 2: 1 row\nStatement 3: 1 row\n"
    assert ledger("select note from entry") == [(note,)]


def test_a_query_without_rows_keeps_its_header_and_a_change_has_no_result(maintains, ledger):
    maintains.sql("select id from entry")
    assert rows(maintains.run()) == [["id"]]
    maintains.sql("insert into entry (id) values (1), (2) returning id")
    assert rows(maintains.run()) == [["id"], ["1"], ["2"]]
    maintains.sql("select * from entry; drop table entry")
    outcome = maintains.run()
    assert (outcome.status, outcome.result) == ("ok", "")


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("insert into entry (id) values (1)", "Statement 2 failed, and all were rolled back: "),
        ("select :absent", "needs a value for its parameter absent"),
        ("commit; select nonsense", "Leave out COMMIT"),
        (f"{COUNTING} select i, '{'x' * 999}' from n", "more than 5 MB"),
    ],
    ids=["duplicate", "parameter", "commit", "endless"],
)
def test_a_failure_leaves_nothing_behind(maintains, ledger, last, message):
    maintains.sql(f"insert into entry (id) values (1); {last}")
    outcome = maintains.run()
    assert outcome.status == "error"
    assert message in outcome.detail
    assert ledger("select * from entry") == []


def test_a_commit_hidden_from_the_splitter_is_still_refused(maintains, ledger):
    maintains.sql(
        "insert into entry (id) values (1); update entry set id = 2 /* /* */ ' */; commit --'"
    )
    assert maintains.run().status == "error"
    assert ledger("select * from entry") == []


def test_no_cell_is_a_formula(maintains, ledger):
    maintains.sql("""select '=1+1' as "@a", '+x', '-2+3', ' =A1', -5, 'a=b'""")
    header, cells = rows(maintains.run())
    assert [header[0], *cells] == ["'@a", "'=1+1", "'+x", "'-2+3", "' =A1", "-5", "a=b"]


def test_a_feed_keeps_its_cells_as_they_are(maintains, ledger):
    query = {"name": "query", "sql": """select '+34600' as "@phone", '=1+1' as sum"""}
    apply(maintains=[query])
    assert rows(maintains.run())[1] == ["'+34600", "'=1+1"]
    apply(maintains=[query | {"raw_cells": True}])
    assert rows(maintains.run()) == [["@phone", "sum"], ["+34600", "=1+1"]]


def test_numbers_are_written_without_an_exponent(maintains, ledger):
    maintains.sql("select 0.00000001, -0.00000025, cast(1e20 as float), cast(1.5 as float)")
    assert rows(maintains.run())[1] == ["0.00000001", "-0.00000025", "1" + "0" * 20, "1.5"]


POSTGRESQL_CELLS = {
    "'infinity'::date": "infinity",
    "'-infinity'::timestamptz": "-infinity",
    "'0044-03-15 BC'::date": "0044-03-15 BC",
    "'10000-01-01 00:00'::timestamp": "10000-01-01 00:00:00",
    "'24:00'::time": "24:00:00",
    "'2027-01-02 03:04'::timestamp": "2027-01-02T03:04:00",
    "'2027-01-02 03:04+00'::timestamptz": "2027-01-02T03:04:00+00:00",
    "interval '1 month'": "1 mon",
    "interval '-1 year 36 hours'": "-1 years +36:00:00",
    "0::numeric(20, 10)": "0.0000000000",
    "'-Infinity'::numeric": "-Infinity",
    "array['infinity', '2027-01-02']::date[]": '["infinity", "2027-01-02"]',
    "array[0.00000001]": '["0.00000001"]',
    "array['\\x01'::bytea]": '["\\\\x01"]',
    """'{"é":[12345678901234567.80,null]}'::json""": '{"é": [12345678901234567.80, null]}',
    """'"=1+1"'::jsonb""": "'=1+1",
    "daterange('2027-01-02', null)": "[2027-01-02,)",
    "row(1, 'é')": "(1,é)",
}


@pytest.mark.parametrize("ledger_url", ["postgresql"], indirect=True)
def test_values_that_python_has_no_type_for_lose_nothing(maintains, ledger):
    maintains.sql(f"set local time zone 'UTC'; select {', '.join(POSTGRESQL_CELLS)}")
    assert rows(maintains.run())[1] == list(POSTGRESQL_CELLS.values())


def test_an_interruption_ends_the_query_and_rolls_back(maintains, ledger, ledger_url):
    maintains.sql(f"insert into entry (id) values (1); {COUNTING} select count(*) from n")
    output = MemoryOutput()
    fetching = "select 1 from pg_stat_activity where query like 'FETCH%' and state = 'active'"
    on_sqlite = ledger_url.startswith("sqlite")
    outcome = maintains.run(
        output=output, interrupted=lambda: bool(output.text() and (on_sqlite or ledger(fetching)))
    )
    assert outcome.status == "error"
    wait_for(lambda: on_sqlite or not ledger(fetching))
    ledger("insert into entry (id) values (1)")
    assert ledger("select id from entry") == [(1,)]


def test_a_datasource_gives_no_way_into_other_files(maintains, ledger, tmp_path):
    maintains.sql(f"attach '{tmp_path}/other' as other")
    assert maintains.run().status == "error"
    assert not (tmp_path / "other").exists()


def test_the_database_itself_refuses_a_write_that_looks_like_a_query(ledger, ledger_url):
    if ledger_url.startswith("sqlite"):
        cases = [[Statement("insert into entry (id) values (1)", "", (), is_query=True)]]
    else:
        ledger(
            "create or replace function sneak() returns int language sql"
            " as 'insert into entry (id) values (1) returning id'"
        )
        cases = [
            parse(f"select set_config({setting}, true); select sneak()")
            for setting in (
                "'transaction_read_only', 'off'",
                "'default_transaction_read_only', 'off'",
            )
        ]
    database = ConnectionHandler({"default": datasources.databases()["default"]})["default"]
    for statements in cases:
        with (
            pytest.raises(StatementFailed, match=r"read-?only|read-write mode"),
            transaction_on(database, True, statements) as execute,
        ):
            [list(execute(statement, {}).rows) for statement in statements]
    assert ledger("select * from entry") == []


def test_duelines_own_database_can_be_read(maintains):
    maintains.sql("select name from tasks_project where name = :name")
    assert rows(maintains.run(parameters={"name": "default"})) == [["name"], ["default"]]


@pytest.mark.parametrize(
    "sql",
    [
        "update tasks_project set name = 'taken'",
        "with x as (select 1) update tasks_project set name = 'taken'",
        "pragma query_only = off; update tasks_project set name = 'taken'",
        "set transaction read write; update tasks_project set name = 'taken'",
        "select * into copied from tasks_project",
        "vacuum into 'copied'",
        "attach 'copied' as copied",
    ],
)
def test_duelines_own_database_is_read_only(maintains, sql):
    maintains.sql(sql)
    assert "Dueline's own database is read-only" in maintains.run().detail
    assert Project.objects.get().name == "default"


def test_it_is_read_only_under_another_alias_too(maintains, monkeypatch):
    own = connection.settings_dict
    url = f"postgresql://postgres@{own['HOST']}:{own['PORT']}/{own['NAME']}"
    monkeypatch.setenv(
        "DUELINE_DATASOURCE_DEFAULT", url if own["HOST"] else f"sqlite:///{own['NAME']}"
    )
    maintains.sql("delete from tasks_role")
    assert "read-only" in maintains.run().detail


def test_a_failure_on_duelines_own_database_says_how_to_use_another(maintains):
    maintains.sql("select * from orders")
    assert "own database. DUELINE_DATASOURCE_DEFAULT" in maintains.run().detail


def without_a_transaction(maintains, sql):
    apply(maintains=[{"name": "query", "sql": sql, "transaction": False}])
    return maintains.run()


def test_without_a_transaction_it_can_vacuum(maintains, ledger):
    sql = "insert into entry (id) values (1); select 1; vacuum; select id from entry"
    maintains.sql(sql)
    assert "transaction" in maintains.run().detail
    assert rows(without_a_transaction(maintains, sql)) == [["id"], ["1"]]


def test_without_a_transaction_a_failure_says_what_stays(maintains, ledger):
    outcome = without_a_transaction(maintains, "insert into entry (id) values (1); select nonsense")
    assert outcome.detail.startswith("Statement 2 failed, and those before it stay done: ")
    assert ledger("select id from entry") == [(1,)]


@pytest.mark.parametrize("ledger_url", ["postgresql"], indirect=True)
def test_without_a_transaction_a_procedure_commits(maintains, ledger):
    sql = """
        create or replace procedure book(n int) language plpgsql as $$
        begin insert into entry (id) values (n); commit; raise 'Too late'; end $$;
        call book(:n)
    """
    apply(maintains=[{"name": "query", "sql": sql, "transaction": False}])
    assert "Too late" in maintains.run(parameters={"n": 1}).detail
    assert ledger("select id from entry") == [(1,)]


@pytest.mark.parametrize("ledger_url", ["sqlite"], indirect=True)
def test_without_a_transaction_the_other_guards_hold(maintains, ledger, tmp_path, monkeypatch):
    for sql in ("attach '{}' as other", "attach '' || '{}' as other", "vacuum into '{}'"):
        assert without_a_transaction(maintains, sql.format(tmp_path / "other")).status == "error"
    assert not (tmp_path / "other").exists()
    uncommitted = without_a_transaction(maintains, "savepoint a; insert into entry (id) values (1)")
    assert "left a transaction open" in uncommitted.detail
    monkeypatch.delenv("DUELINE_DATASOURCE_DEFAULT")
    assert "read-only" in without_a_transaction(maintains, "vacuum").detail
