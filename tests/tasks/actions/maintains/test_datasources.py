"""Datasources that are servers."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from auditlog.models import LogEntry
from django.db import connection
from django.utils import timezone

from servers.models import MaintenanceWindow, Server
from tasks.engine import controls, queries
from tasks.engine.queue.proposals import proposals_of
from tasks.models import Execution, Project, SqlMaintain, Task
from tasks.worker.orphans import Kind, kind_of_work
from tests.support.approvals import person
from tests.support.clock import at
from tests.support.definitions import apply, command, problems, refusal, save
from tests.support.parts import ON_POSTGRESQL, free_port, wait_for
from tests.support.screens import words
from tests.tasks.outlook.simulator.outlook import Outlook
from tests.tasks.runtime.test_secret_files import run, stored
from tests.tasks.worker.test_adoption import kill

WHICH = {"name": "which", "sql": "select name from label"}
TASK = {"name": "ask", "maintain": "which", "server": "ledger"}


def database(name, url):
    return {"name": name, "type": "database", "url": url}


def labelled(folder, name):
    with closing(sqlite3.connect(folder / name, isolation_level=None)) as file:
        file.execute("create table label as select ? as name", [name])
    return f"sqlite:///{folder / name}"


def own_url():
    own = connection.settings_dict
    if ON_POSTGRESQL:
        return f"postgresql://postgres@localhost:{own['PORT']}/{own['NAME']}"
    return f"sqlite:///{own['NAME']}"


@pytest.fixture
def ledger(maintains, tmp_path):
    apply(servers=[database("ledger", labelled(tmp_path, "first"))], maintains=[WHICH])
    return Server.objects.get()


def test_a_task_runs_on_its_server_as_that_is_now(engine, ledger, tmp_path):
    save(TASK)
    execution = run(engine, "ask")
    assert execution.result.split() == ["name", "first"]
    assert (execution.server_id, execution.server_address) == (ledger.pk, f"{tmp_path}/first")
    assert kind_of_work(execution) == Kind.LOCAL
    apply(servers=[database("ledger", labelled(tmp_path, "second"))])
    assert run(engine, "ask").result.split() == ["name", "second"]
    Server.objects.update(active=False)
    assert run(engine, "ask").detail == "The server ledger is inactive."


def test_it_waits_for_maintenance(engine, ledger):
    save(TASK)
    now = timezone.now()
    MaintenanceWindow.objects.create(server=ledger, starts_at=now, ends_at=now + timedelta(hours=1))
    assert run(engine, "ask").status == "queued"


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("default", {}),
        ("shop", {"parameters": [{"name": "_database_", "source": "property", "value": "which"}]}),
        ("shop", {"for_each": {"values": ["SHOP"], "as": "_database_"}}),
    ],
)
def test_it_waits_for_a_server_that_an_alias_chooses(night, ledger, settings, name, keys):
    settings.DUELINE_MULTI_DATABASE = True
    Server.objects.update(name=name)
    task = {"name": "ask", "maintain": "which", **keys}
    apply(task, properties=[{"key": "which", "value": "shop"}])
    now = timezone.now()
    MaintenanceWindow.objects.create(server=ledger, starts_at=now, ends_at=now + timedelta(hours=1))
    run(night.engine, "ask")
    waiter = Execution.objects.latest("pk")
    assert (waiter.status, waiter.attempt) == ("queued", 0)
    assert "maintenance to end" in queries.waits_for([waiter])[waiter.pk]
    night.clock.advance(seconds=3601)
    night.engine.run_all()
    waiter.refresh_from_db()
    assert (waiter.status, waiter.attempt, waiter.server_address) == ("ok", 1, ledger.address)


@pytest.mark.parametrize(
    ("name", "parameters"), [("default", []), ("shop", [{"name": "_database_", "value": "SHOP"}])]
)
def test_the_prediction_waits_for_such_a_server_too(night, ledger, settings, name, parameters):
    settings.DUELINE_MULTI_DATABASE = True
    Server.objects.update(name=name)
    timing = {"schedules": [{"times": ["01:00"]}], "expected": "10m"}
    apply({"name": "ask", "maintain": "which", "parameters": parameters, **timing})
    MaintenanceWindow.objects.create(
        server=ledger, starts_at=timezone.now(), ends_at=at("2027-01-04 03:00")
    )
    assert Outlook().times("ask") == ("03:00", "03:10")


def test_a_parameter_chooses_a_server_but_the_settings_come_first(
    maintains, ledger, settings, monkeypatch, tmp_path
):
    settings.DUELINE_MULTI_DATABASE = True
    assert "first" in maintains.run("which", {"_database_": "LEDGER"}).result
    monkeypatch.setenv("DUELINE_DATASOURCE_LEDGER", labelled(tmp_path, "settings"))
    assert "settings" in maintains.run("which", {"_database_": "ledger"}).result


def test_it_needs_the_servers_own_grant_however_it_is_chosen(engine, ledger, settings):
    settings.DUELINE_MULTI_DATABASE = True
    project = {"name": "shop", "maintains": ["*"], "datasources": ["*"]}
    apply(projects=[project])
    chosen = {"name": "choose", "parameters": [{"name": "_database_", "value": "ledger"}]}
    tasks = [TASK | {"project": "shop"}, TASK | {"project": "shop", "server": None} | chosen]
    no_grant = "The project shop is not granted the server ledger."
    for task in tasks:
        assert list(problems(task).values()) == [no_grant]
    apply(*tasks, projects=[project | {"servers": ["ledger"], "datasources": []}])
    assert [run(engine, task["name"]).status for task in tasks] == ["ok", "ok"]
    Project.objects.get(name="shop").servers.clear()
    assert [run(engine, task["name"]).detail for task in tasks] == [no_grant, no_grant]


def test_a_python_maintain_has_the_server_for_its_own_call_alone(engine, maintains, ledger):
    maintains.write("""
        @maintain(public=True)
        def look(context):
            from django.db import connections
            with context.connection.cursor() as cursor:
                cursor.execute("select 1")
            name = context.connection.settings_dict["NAME"]
            return f"{os.getpid()} {','.join(connections)} {name}"
    """)
    apply(TASK | {"maintain": "look"}, {"name": "other", "maintain": "look"})
    first, second = (run(engine, name).result.split() for name in ("ask", "other"))
    assert first[1:] == ["default,ledger", ledger.address]
    assert second == [first[0], "default", str(connection.settings_dict["NAME"])]


def test_a_url_from_a_file_is_masked_and_never_stored(engine, maintains, postgresql, tmp_path):
    maintains.write("""
        @maintain(public=True)
        def tell(context):
            context.connection.ensure_connection()
            print(context.connection.settings_dict["PASSWORD"])
    """)
    file = tmp_path / "url"
    apply(TASK | {"maintain": "tell"}, servers=[database("ledger", {"file": str(file)})])
    assert f"{file}, for the server ledger, is missing" in run(engine, "ask").detail
    file.write_text(postgresql.url("postgres").replace("@", ":s3cret%2Fword@") + "\n")
    execution = run(engine, "ask")
    assert (execution.status, execution.chunks.get().text) == ("ok", "********\n")
    assert "s3cret" not in stored()
    file.write_text(own_url())
    assert "This is Dueline's own database" in run(engine, "ask").detail


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("sqlite:///dueline.sqlite3", "four slashes"),
        ("sqlite://:memory:", "four slashes"),
        ("postgresql://shop:s3cret/word@db/shop", "write / as %2F"),
        ("postgresql://shop:12/s3cret@db/shop", "write / as %2F"),
        ("oracle://shop:s3cret@db/shop", "Give a URL such as"),
        ("s3cret", "Give a URL such as"),
        ("mysql://shop:s3cret@db/", "the database's name"),
        (None, "required"),
    ],
)
def test_a_url_that_cannot_work_is_refused_without_being_quoted(db, url, message):
    said = refusal(apply, servers=[database("ledger", url)])
    assert "servers[0].url: " in said
    assert message in said
    assert "s3cret" not in said


def test_duelines_own_database_is_no_server(db, tmp_path):
    (tmp_path / "link").symlink_to(connection.settings_dict["NAME"])
    url = own_url() if ON_POSTGRESQL else f"sqlite:///{tmp_path}/link"
    assert "Dueline's own database" in refusal(apply, servers=[database("ledger", url)])


def test_the_url_is_a_secret(api, admin_client):
    apply(servers=[database("ledger", "postgresql://shop:s3cret@db/shop")])
    apply(servers=[database("ledger", None)])
    server = Server.objects.get()
    assert server.database_url == "postgresql://shop:s3cret@db/shop"
    assert api("GET servers/ledger") == {"name": "ledger", "type": "database"}
    pages = [admin_client.get(path).text for path in ("/servers/", f"/servers/{server.pk}/")]
    assert "db:5432/shop" in pages[0]
    assert "s3cret" not in str([pages, command("export"), list(LogEntry.objects.values())])


def test_the_page_tests_each_kind(admin_client, postgresql, mariadb, tmp_path):
    (tmp_path / "text").write_text("This is no database, though it is long enough for a header.")
    answers = {
        labelled(tmp_path, "first"): "Connected to SQLite 3.",
        postgresql.url("postgres"): "Connected to PostgreSQL 1",
        mariadb.url: "Connected to MariaDB 1",
        f"sqlite:///{tmp_path}/absent": "There is no file",
        f"sqlite:///{tmp_path}/text": "file is not a database",
        postgresql.url("postgres", free_port()): "Connection refused",
        f"{postgresql.url('postgres')}?colour=red": "invalid connection option",
        mariadb.url.replace("word@", "@"): "Access denied",
        f"{mariadb.url}?colour=red": "an option of the URL is wrong",
    }
    for number, (url, answer) in enumerate(answers.items()):
        posted = {"name": number, "type": "database", "active": "on", "database_url": url}
        assert answer in admin_client.post("/servers/add/", posted | {"test": ""}, follow=True).text
    assert not (tmp_path / "absent").exists()


def test_an_approval_covers_the_sql_and_the_servers_address(ledger, tmp_path):
    person("signer", "view")
    execution = controls.launch(save(TASK | {"approval": {"by": ["signer"]}}).task, "operator")

    def fingerprint():
        return proposals_of([execution.pk], timezone.now())[execution.pk].fingerprint

    seen = {fingerprint()}
    SqlMaintain.objects.update(sql="select 2")
    seen.add(fingerprint())
    apply(servers=[database("ledger", labelled(tmp_path, "second"))])
    assert len(seen | {fingerprint()}) == 3


@pytest.mark.parametrize(
    ("name", "parameters"), [("default", []), ("shop", [{"name": "_database_", "value": "SHOP"}])]
)
def test_a_server_that_is_chosen_by_its_name_is_in_use(
    api, admin_client, ledger, settings, name, parameters
):
    settings.DUELINE_MULTI_DATABASE = True
    Server.objects.update(name=name)
    save({"name": "ask", "maintain": "which", "parameters": parameters})
    assert "in use, by ask" in api.send(f"DELETE servers/{name}").text
    renamed = {"name": "other", "type": "database", "active": "on"}
    assert "in use, by ask" in words(admin_client.post(f"/servers/{ledger.pk}/", renamed))
    assert "in use" in refusal(apply, servers=[{"name": name, "type": "ftp", "host": "localhost"}])
    Task.objects.update(deleted_at=timezone.now())
    api(f"DELETE servers/{name}", status=204)


def test_its_statements_outlive_their_worker_and_run_once(site, mariadb):
    mariadb.ask("create or replace table gate (is_open int)")
    sql = """
        create or replace procedure pass() begin
            insert into gate values (0);
            while not exists (select 1 from gate where is_open) do do sleep(0.05); end while;
        end;
        call pass()
    """
    maintain = {"name": "which", "sql": sql, "transaction": False}
    site.apply(TASK, servers=[database("ledger", mariadb.url)], maintains=[maintain])
    worker = site.worker()
    execution = site.run("ask")
    wait_for(lambda: mariadb.ask("select 1 from gate") or site.execution(execution)["finished_at"])
    kill(worker)
    site.worker()
    mariadb.ask("update gate set is_open = 1")
    ended = site.ended(execution)
    assert ended["status"] == "ok", ended["detail"]
    assert mariadb.ask("select is_open from gate") == [(1,)]
