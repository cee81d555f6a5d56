import socket
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from dueline.output import MemoryOutput
from tasks.actions.maintains.statements import parameter_names
from tasks.models import SqlMaintain
from tests.support.authority import Authority
from tests.support.definitions import apply
from tests.support.parts import wait_for
from tests.tasks.actions.maintains.test_sql import rows

BUSY = "select 1 from information_schema.processlist where user = 'shop' and info like '%sleep%'"


@pytest.fixture
def shop(maintains, mariadb):
    """The default datasource, with an empty table. Call it to ask it from outside."""
    apply(servers=[{"name": "default", "type": "database", "url": mariadb.url}])
    mariadb.ask("create or replace table entry (id int primary key, note text)")
    return mariadb.ask


def test_values_are_bound_by_mysqls_rules_for_strings_and_comments(maintains, shop):
    note = 'x\\\'); drop table entry; -- 100% "é€", :id\nnext'
    maintains.sql(r"""
        # it's :unused; really
        insert into entry values (:id, :note);
        /*!40101 set @ran = 1 */;
        select note, 'it\'s :id; 5%' as `a;:b`, "\":id" as c, @n:=:id--1 as d, @ran from entry;
    """)
    assert parameter_names(SqlMaintain.objects.get().sql) == ["id", "note"]
    assert rows(maintains.run(parameters={"id": 7, "note": note})) == [
        ["note", "a;:b", "c", "d", "'@ran"],
        [note, "it's :id; 5%", '":id', "8", "1"],
    ]
    assert shop("select note from entry") == [(note,)]


def test_values_lose_nothing_on_the_way_in_or_out(maintains, shop):
    cells = {
        ":amount": "-12345678901234567.80",
        ":day + interval 1 day": "2027-01-03",
        # The server is two hours ahead of UTC.
        ":moment": "2027-01-02T05:04:00",
        ":yes": "1",
        ":nothing": "",
        "cast('-838:59:59' as time)": "-838:59:59",
        "cast('0000-00-00' as date)": "0000-00-00",
        "cast(18446744073709551615 as unsigned)": "18446744073709551615",
        "1e-8": "0.00000001",
        "x'01ff'": "\\x01ff",
        "json_object('é', 1.50)": '{"é": 1.50}',
    }
    maintains.sql(f"select {', '.join(cells)}")
    values = {"amount": Decimal("-12345678901234567.80"), "day": date(2027, 1, 2), "yes": True}
    values |= {"moment": datetime(2027, 1, 2, 3, 4, tzinfo=UTC), "nothing": None}
    assert rows(maintains.run(parameters=values))[1] == list(cells.values())


@pytest.mark.parametrize(
    ("rest", "message", "left"),
    [
        ("insert into entry (id) values (1)", "and all were rolled back: Duplicate entry", []),
        ("select repeat('x', 999) from seq_1_to_9999999999", "rolled back: its rows take more", []),
        ("alter table entry add id int", "since the database had committed by itself", [(1,)]),
        (
            "drop table if exists other; insert into entry (id) values (2); select nonsense",
            "Statement 4 failed, and not all was rolled back",
            [(1,)],
        ),
        ("insert into plain values (1); select nonsense", "changed has no transactions", []),
    ],
    ids=["duplicate", "endless", "failed-ddl", "after-ddl", "myisam"],
)
def test_a_failure_says_truly_whether_all_was_undone(maintains, shop, rest, message, left):
    shop("create or replace table plain (id int) engine=myisam")
    maintains.sql(f"insert into entry (id) values (1); {rest}")
    assert message in maintains.run().detail
    assert "Exception" not in maintains.output
    assert shop("select id from entry") == left


def test_a_procedure_commits_gives_rows_and_can_fail_after_them(maintains, shop):
    sql = """
        create or replace procedure book(n int) begin
            insert into entry (id) values (n); commit;
            select id from entry;
            if n > 1 then signal sqlstate '45000' set message_text = 'Too late'; end if;
        end;
        call book(:n)
    """
    apply(maintains=[{"name": "query", "sql": sql, "transaction": False}])
    assert rows(maintains.run(parameters={"n": 1})) == [["id"], ["1"]]
    assert maintains.run(parameters={"n": 2}).detail == (
        "Statement 2 failed, and those before it stay done: Too late"
    )
    assert shop("select id from entry") == [(1,), (2,)]


def test_work_that_nobody_commits_is_no_success(maintains, shop):
    maintains.sql("set autocommit = 0; insert into entry (id) values (1)")
    SqlMaintain.objects.update(transaction=False)
    assert "left a transaction open" in maintains.run().detail
    assert shop("select id from entry") == []


@pytest.mark.parametrize("name", ["query", "in_python"])
def test_an_interruption_ends_the_statement_on_the_server(maintains, shop, name):
    slow = "insert into entry (id) select seq from seq_1_to_99999999999 where md5(seq) = 'sleep'"
    maintains.sql(f"insert into entry (id) values (1); {slow}")
    maintains.write(f"""
        @maintain(public=True)
        def in_python(context):
            context.connection.cursor().execute({slow!r})
    """)
    outcome = maintains.run(name, output=MemoryOutput(), interrupted=lambda: bool(shop(BUSY)))
    assert outcome.status == "error"
    wait_for(lambda: not shop(BUSY))
    assert shop("select id from entry") == []


def test_a_datasource_of_the_settings_can_be_mysql_too(maintains, mariadb, monkeypatch):
    monkeypatch.setenv("DUELINE_DATASOURCE_DEFAULT", mariadb.url.replace("mariadb:", "mysql:"))
    maintains.sql("select database()")
    assert rows(maintains.run())[1] == ["shop"]


def test_given_an_authority_it_trusts_no_other(maintains, mariadb, authority, tmp_path):
    def run_trusting(trusted):
        url = f"{mariadb.url}?ssl_ca={trusted.path}"
        apply(servers=[{"name": "default", "type": "database", "url": url}])
        return maintains.run()

    maintains.sql("show session status like 'Ssl_version'")
    assert "TLS" in run_trusting(authority).result
    assert "certificate verify failed" in run_trusting(Authority(tmp_path)).detail


def test_a_server_that_never_greets_is_given_up(maintains):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"mysql://shop@127.0.0.1:{mute.getsockname()[1]}/shop?connect_timeout=1"
        apply(servers=[{"name": "default", "type": "database", "url": url}])
        maintains.sql("select 1")
        assert "Connecting to the datasource default failed" in maintains.run().detail


def test_a_statement_may_take_longer_than_connecting(maintains, mariadb):
    url = f"{mariadb.url}?connect_timeout=1"
    apply(servers=[{"name": "default", "type": "database", "url": url}])
    maintains.sql("select sleep(1.2)")
    assert rows(maintains.run())[1] == ["0"]
