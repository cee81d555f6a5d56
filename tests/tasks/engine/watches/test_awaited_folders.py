"""Who checks for awaited files, how often, and on which servers."""

from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from servers.folders import Listing
from servers.models import MaintenanceWindow, Server
from tasks.db.lock import holds_lock
from tasks.engine import controls
from tasks.engine.watches import awaited_folders, file_checks
from tasks.models import Execution, Project, SystemSettings, Watch, Worker
from tests.support.engine import Engine
from tests.support.factories import make_task
from tests.support.ftp import FtpServer
from tests.support.parts import wait_for
from tests.support.sshd import Sshd
from tests.support.vsftpd import Vsftpd
from tests.tasks.engine.waits.file_waits import (
    check_due,
    check_next,
    is_held,
    rows,
    sentence,
    waiter,
)


@pytest.fixture(params=["sftp only", "ftp", "ftps", "vsftpd"])
def partner(request, db, tmp_path):
    """A server's row, a folder's path on it, and the same folder here."""
    with ExitStack() as stack:
        if request.param == "sftp only":
            real = stack.enter_context(Sshd(tmp_path / "sshd", "ForceCommand internal-sftp"))
            path = folder = tmp_path / "out"
        elif request.param == "vsftpd":
            real = stack.enter_context(Vsftpd(tmp_path))
            path = folder = real.root / "out"
        else:
            real = stack.enter_context(FtpServer(tmp_path, tls=request.param == "ftps"))
            path, folder = "/out", real.root / "out"
        yield Server.objects.create(**real.definition("partner")), path, folder


def test_a_file_on_a_server_is_met_once_it_stops_growing(engine, clock, partner):
    server, path, folder = partner
    load = waiter(f"{path}/A_${{DUELINE_BUSINESS_DATE:%Y%m%d}}*.csv", server=server, settle=3)
    start = f"Waits for the file {path}/A_20270104*.csv on partner"
    check_due(engine)
    assert sentence(load) == f"{start}, whose folder is not there yet."
    folder.mkdir()
    (folder / "A_20270103.csv").touch()
    for text in ("half", "the whole"):
        (folder / "A_20270104.csv").write_text(text)
        check_next(engine, clock)
        assert sentence(load) == f"{start}, which may still be being written."
    check_next(engine, clock)
    assert engine.claim() == [load]


def test_an_unreachable_server_blocks_it_and_is_asked_once_a_minute(engine, clock, tmp_path):
    with FtpServer(tmp_path / "old") as old:
        server = Server.objects.create(**old.definition())
    load = waiter("/a.csv", server=server)
    check_due(engine)
    assert "on bank, which cannot be checked." in sentence(load)
    assert "refused" in sentence(load)
    waiter("/b.csv", "later", server=server)
    with FtpServer(tmp_path / "new") as new:
        (new.root / "a.csv").touch()
        Server.objects.update(port=new.port)
        assert check_next(engine, clock) == 60
    assert engine.claim() == [load]


def test_waiters_in_one_folder_share_a_listing_and_its_queries(engine, clock, tmp_path, listings):
    def queries_of_a_check():
        with CaptureQueriesContext(connection) as captured:
            check_next(engine, clock)
        return len(captured)

    other = Project.objects.create(name="other", unrestricted=True)
    waiter(tmp_path / "other.csv", "other", project=other)
    path = f"{tmp_path}/${{DUELINE_EXECUTION}}.csv"
    first = waiter(path, overlap="allow")
    for_two = queries_of_a_check()
    for _ in range(30):
        last = controls.launch(first.task, "tests")
        assert not check_due(engine)
    assert queries_of_a_check() == for_two
    (tmp_path / f"{last.pk}.csv").touch()
    check_next(engine, clock)
    assert listings == [str(tmp_path)] * 3
    assert engine.claim() == [last]


def test_checks_grow_rarer_until_another_waiter_comes(engine, clock, tmp_path):
    waiter(tmp_path / "a.csv")
    check_due(engine)
    intervals = [check_next(engine, clock)]
    for minutes in (5, 600):
        clock.advance(minutes=minutes)
        check_due(engine)
        intervals.append(round(check_next(engine, clock)))
    waiter(tmp_path / "b.csv", "later")
    assert [*intervals, check_next(engine, clock)] == [3, 30, 60, 3]


def test_with_no_check_due_a_worker_asks_once_for_watches_and_waits(
    engine, clock, tmp_path, django_assert_num_queries
):
    waiter(tmp_path / "a.csv")
    check_due(engine)
    with django_assert_num_queries(1):
        assert not check_due(engine)


def test_a_folder_is_listed_outside_the_lock_and_a_stop_meanwhile_wins(
    engine, clock, tmp_path, monkeypatch
):
    (tmp_path / "a.csv").touch()
    load, list_files = waiter(tmp_path / "a.csv"), awaited_folders.list_files

    def list_and_stop(*arguments) -> Listing:
        assert not holds_lock()
        controls.stop(load, "tests")
        return list_files(*arguments)

    monkeypatch.setattr(awaited_folders, "list_files", list_and_stop)
    check_due(engine)
    assert (Execution.objects.get().status, rows()) == ("stopped", [0, 0, 0])


@pytest.mark.parametrize("fate", ["dead", "slow"])
def test_one_worker_checks_at_a_time_until_it_is_dead_or_too_slow(engine, clock, tmp_path, fate):
    other = Engine(engine.keeper, "other")
    load = waiter(tmp_path / "a.csv")
    (first,) = file_checks.claim_due(engine.worker, ())
    assert not check_due(other)
    assert not file_checks.claim_due(engine.worker, [first])
    if fate == "dead":
        Worker.objects.filter(pk=engine.worker.pk).update(state=Worker.State.DEAD)
    else:
        clock.advance(seconds=file_checks.CLAIM_EXPIRES.total_seconds() + 1)
    (second,) = file_checks.claim_due(other.worker, ())
    (tmp_path / "a.csv").touch()
    file_checks.check(first)
    assert is_held(load)
    file_checks.check(second)
    assert not is_held(load)


def test_only_a_worker_that_may_run_the_task_looks_for_its_file(engine, clock, tmp_path):
    other = Engine(engine.keeper, "other")
    (tmp_path / "a.csv").touch()
    anywhere = waiter(tmp_path / "a.csv", "anywhere")
    there = waiter(tmp_path / "a.csv", "there", workers=["other"])
    check_due(engine)
    assert (is_held(anywhere), is_held(there)) == (False, True)
    check_due(other)
    assert not is_held(there)


def test_watches_and_waits_share_a_servers_limit(engine, clock, ftp):
    server = Server.objects.create(**ftp.definition())
    watcher = make_task("watcher", launch="file")
    Watch.objects.create(task=watcher, server=server, path="/", next_check_at=timezone.now())
    for number in range(file_checks.CHECKS_PER_SERVER):
        waiter(f"/{number}/a.csv", f"load-{number}", server=server)
    checking = file_checks.claim_due(engine.worker, ())
    assert len(checking) == file_checks.CHECKS_PER_SERVER
    assert not file_checks.claim_due(engine.worker, checking)
    file_checks.check(checking.pop())
    assert len(file_checks.claim_due(engine.worker, checking)) == 1


def test_nothing_is_checked_in_maintenance_or_on_standby(engine, clock, ftp):
    server, now = Server.objects.create(**ftp.definition()), timezone.now()
    (ftp.root / "a.csv").touch()
    MaintenanceWindow.objects.create(server=server, starts_at=now, ends_at=now + timedelta(hours=1))
    load = waiter("/a.csv", server=server)
    assert not check_due(engine)
    assert sentence(load) == "Waits for the file /a.csv on bank, which is in maintenance."
    clock.advance(hours=1)
    SystemSettings.objects.update(standby=True)
    assert not check_due(engine)
    SystemSettings.objects.update(standby=False)
    check_due(engine)
    assert not is_held(load)


@pytest.mark.parametrize("is_local", [True, False])
def test_a_project_learns_nothing_of_a_folder_while_its_grant_is_withdrawn(
    engine, clock, ftp, listings, is_local
):
    row = Server.objects.create(**ftp.definition())
    server, path = (None, ftp.root / "a.csv") if is_local else (row, "/a.csv")
    (ftp.root / "a.csv").touch()
    project = Project.objects.create(name="shop", worker_host=False)
    load = waiter(path, server=server, project=project)
    check_due(engine)
    assert not listings
    granted = waiter(path, "granted", server=server)
    check_next(engine, clock)
    assert not is_held(granted)
    assert "cannot be checked. The project shop is not granted" in sentence(load)
    project.servers.add(row)
    Project.objects.update(worker_host=True)
    check_next(engine, clock)
    assert not is_held(load)


def test_a_real_worker_runs_the_task_once_its_file_is_on_the_server(site, ftp):
    wait = {"file": "/out/${DUELINE_EXECUTION}.csv", "server": "bank", "settle": "1s"}
    load = {"name": "load", "command": f"cat {ftp.root}/out/*.csv", "waits_for": [wait]}
    site.apply(load, servers=[ftp.definition()])
    execution = site.run("load")
    site.worker()
    why = ("why", "load", "--at", site.execution(execution)["due_at"])
    wait_for(lambda: "folder is not there yet" in site.call(*why).stdout)
    (ftp.root / "out").mkdir()
    (ftp.root / f"out/{execution}.csv").write_text("412 rows")
    assert site.ended(execution)["status"] == "ok"
    assert "412 rows" in site.log(execution)
