"""A home and a backup that the release left in the middle of a night open whole, and go on."""

import gzip
import json
import sqlite3
import tarfile
from contextlib import closing

import httpx
import psycopg
import pytest

from dueline import Client, NotAllowed
from tests.support.homes import python
from tests.support.parts import ON_POSTGRESQL, wait_for
from tests.support.site import Site
from tests.upgrade.night import answers, deliver, give_a_home_folder
from tests.upgrade.release import RECORDS

pytestmark = [pytest.mark.database, pytest.mark.real_clock]

DATABASE = "postgresql" if ON_POSTGRESQL else "sqlite"
KNOWN = json.loads((RECORDS / f"{DATABASE}.json").read_text())
_SECRETS = """
print(Server.objects.get(name="books").password)
print(Task.objects.get(name="webhook").config_secrets["token"])
"""


def unpacked_home(site):
    with tarfile.open(RECORDS / f"{DATABASE}-home.tar.gz") as archive:
        archive.extractall(site.folder, filter="data")
    if ON_POSTGRESQL:
        with psycopg.connect(site.environment["DUELINE_DATABASE_URL"]) as database:
            database.execute(gzip.decompress((RECORDS / "postgresql.sql.gz").read_bytes()))


def restored_backup(site):
    backup = site.folder / "backup"
    backup.write_bytes(gzip.decompress((RECORDS / "sqlite.backup.gz").read_bytes()))
    site.command("restore", backup)


@pytest.fixture(params=[unpacked_home] if ON_POSTGRESQL else [unpacked_home, restored_backup])
def old_site(request, tmp_path):
    server = ON_POSTGRESQL and request.getfixturevalue("postgresql")
    with Site(tmp_path, server and server.url(server.create_database())) as site:
        request.param(site)
        give_a_home_folder(site)
        yield site


def stored_rows(site):
    """Every row of every table, read without Dueline."""
    if ON_POSTGRESQL:
        database = psycopg.connect(site.environment["DUELINE_DATABASE_URL"])
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    else:
        database = sqlite3.connect(site.home / "dueline.sqlite3")
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    tables = {}
    with closing(database):
        for (table,) in database.execute(listing).fetchall():
            rows = database.execute(f'SELECT * FROM "{table}"')
            columns = [column[0] for column in rows.description]
            tables[table] = [dict(zip(columns, row, strict=True)) for row in rows]
    return tables


def missing(before, after):
    """The rows that are no longer there as they were. They may have gained keys."""
    return [row for row in before if not any(row.items() <= kept.items() for kept in after)]


def check_that_it_opens_whole(site):
    before = stored_rows(site)
    site.command("migrate")
    after = stored_rows(site)
    assert len(before["tasks_execution"]) == len(KNOWN["history"]) == 8
    assert {table: lost for table in before if (lost := missing(before[table], after[table]))} == {}

    ended = {row["id"] for row in after["tasks_execution"] if row["finished_at"]}
    assert all(row["business_date"] for row in after["tasks_execution"])
    assert {row["execution_id"] for row in after["tasks_standing"]} == ended
    assert {row["variant"] for row in after["tasks_standing"]} == {"hand", "file"}

    said = answers(site, KNOWN["logs"])
    assert (said["export"], said["logs"]) == (KNOWN["export"], KNOWN["logs"])
    assert missing(KNOWN["history"], said["history"]) == []
    assert python(site, _SECRETS).split() == ["ssh-secret-é", "http-secret"]


def check_the_logins(address, client):
    with Client(address, KNOWN["revoked_token"]) as revoked, pytest.raises(NotAllowed):
        revoked.list()
    # The operator is still logged in, and still sees only their project.
    cookies = {"dueline_session": KNOWN["session"]}
    with httpx.Client(base_url=address, cookies=cookies, trust_env=False, timeout=120) as browser:
        for path in ["/", "/tasks/", "/history/", "/forecast/", "/tasks/1/"]:
            assert browser.get(path).status_code == 200, path
        for row in KNOWN["history"]:
            is_theirs = client.task(row["task"])["project"] == "ledger"
            page = browser.get(f"/executions/{row['id']}/")
            assert page.status_code == (200 if is_theirs else 404), row


def test_it_opens_whole_and_the_night_goes_on(old_site, mail_server):
    site = old_site
    check_that_it_opens_whole(site)
    site.apply(servers=[{"name": "mail"} | mail_server.definition])
    (site.folder / "repaired").touch()
    deliver(site, "new.csv")

    address = site.serve()
    with Client(address, KNOWN["token"], timeout=120) as client:
        check_the_logins(address, client)
        repeated = client.run("post", {"given": "queued-secret"}, idempotency_key="once")
        assert (repeated.id, repeated.wait(60).status) == (KNOWN["queued"], "ok")
        assert client.execution(KNOWN["failed"]).resume().wait(60).succeeded
        assert client.run("greet").wait(60).result == "hi"
        assert "invoices" in client.run("count-failures").wait(60).result
        wait_for(lambda: [each.status for each in client.history("intake")] == ["ok", "ok"])
    wait_for(lambda: mail_server.mails)
    site.processes[-1].end()

    assert sorted((site.folder / "ran").read_text().splitlines()) == [
        "intake new.csv",
        "load launch-secret",
        "post north property-secret queued-secret",
        "publish",
    ]
    assert [mail["subject"] for mail in mail_server.mails] == ["invoices: ERROR"]
    assert "Traceback" not in site.processes[-1].output
