"""Work that outlives its worker, with real processes and real signals."""

import shutil
import signal
import socket
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from tests.support.homes import python
from tests.support.hosts import is_alive, pids_in
from tests.support.parts import ON_POSTGRESQL, wait_for
from tests.support.processes.faulty import hang_in_task, replace_file_check, signal_at
from tests.support.site import Site

only_on_postgresql = pytest.mark.skipif(not ON_POSTGRESQL, reason="runs in the PostgreSQL pass")
SHORT_INTERVALS = {"DUELINE_LEASE": "6", "DUELINE_GRACE": "1"}


class Job:
    """A command that notes each start, and ends when the test lets it."""

    def __init__(self, site, name="job"):
        self._site, self.name = site, name
        self._starts, self._go = site.folder / f"{name}.pids", site.folder / f"{name}.go"

    def task(self, before="echo before", after="echo after", **options):
        wait = f"until [ -e {self._go} ]; do sleep 0.05; done"
        command = f"echo $$ >> {self._starts}; {before}; {wait}; {after}"
        return {"name": self.name, "command": command, **options}

    @property
    def starts(self):
        return len(pids_in(self._starts))

    @property
    def is_running(self):
        return any(map(is_alive, pids_in(self._starts)))

    def launch(self):
        """Returns the execution's id once its first output is stored."""
        execution = self._site.run(self.name)
        wait_for(lambda: "before" in self._site.log(execution))
        return execution

    def go(self):
        self._go.touch()

    def end(self):
        self.go()
        wait_for(lambda: not self.is_running)


@pytest.fixture
def job(site):
    job = Job(site)
    yield job
    job.end()


@pytest.fixture(params=["local", "ssh"])
def where(request, site):
    """The options that put a task on this host, or on a server."""
    if request.param == "local":
        return {}
    sshd = request.getfixturevalue("sshd")
    site.apply(servers=[sshd.definition()])
    return {"server": "box"}


def kill(worker):
    worker.kill()
    worker.wait()


def start_faulty(site, function, after=False, number=signal.SIGKILL):
    target = partial(signal_at, function, number, after)
    return site.start("worker", "--name", "old", target=target)


def nothing_is_left(site):
    """Of the spools, only those of live workers remain."""
    live = [worker for worker in site.processes if worker.poll() is None]
    return wait_for(lambda: len(list((site.home / "spool").iterdir())) == len(live))


def test_a_killed_workers_job_is_adopted_and_all_follows_as_usual(site, job, where, mail_server):
    secret = {"name": "key", "type": "secret", "value": "hunter2"}
    report = {"type": "email", "when": ["warning"], "server": "mail", "to": ["ops@example.com"]}
    task = job.task(
        before="printf 'before hun'",
        after='echo ter2 after; echo rows=7 >> "$DUELINE_OUTPUT"; exit 4',
        parameters=[secret],
        outputs=["rows"],
        warning_codes=[4],
        dependencies_on_warning=True,
        postconditions=[{"output_contains": "before"}, {"output_contains": "after"}],
        dependencies=[{"task": "next", "blocking": True}],
        reports=[report],
        locks=["ledger"],
        **where,
    )
    rows = {"name": "rows", "source": "output", "value": "job.rows"}
    step = {"name": "next", "command": "echo $rows", "parameters": [rows]}
    rival = {"name": "rival", "command": "true", "locks": ["ledger"]}
    site.apply(task, step, rival, servers=[{"name": "mail"} | mail_server.definition])
    old = site.worker("--name", "old")
    execution = job.launch()
    kill(old)

    row = site.execution(execution)
    assert (row["status"], job.is_running) == ("running", True)
    assert row["waits_for"].startswith("Out of touch: its worker, old, is away.")
    assert "Out of touch" in site.call("why", "job").stdout
    files = [path for path in site.home.rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []
    waiter = site.run("rival")
    # None of this may reach the attempt that has begun.
    edit = {"warning_codes": [], "postconditions": [{"output_lacks": "after"}]}
    site.apply(task | edit | {"parameters": [secret | {"value": "other"}]})

    site.worker("--name", "new")
    row = site.execution(execution)
    assert (row["status"], row["worker"], row["waits_for"]) == ("running", "new", None)
    assert site.execution(waiter)["status"] == "queued"
    job.end()
    row = site.ended(execution)
    assert (row["status"], row["exit_code"], row["attempt"], job.starts) == ("warning", 4, 1, 1)
    assert site.log(execution) == "before ******** after\n"
    assert site.log(site.history("next")[0]["id"]) == "7\n"
    assert site.ended(waiter)["status"] == "ok"
    assert [mail["subject"] for mail in wait_for(lambda: mail_server.mails)] == ["job: WARNING"]
    assert nothing_is_left(site)


def test_a_job_that_ends_while_nobody_watches_keeps_its_status_and_its_time(site, job, where):
    site.apply(job.task(after="seq 50000", timeout="1h", **where))
    old = site.worker()
    execution = job.launch()
    kill(old)
    job.end()
    ended_by = datetime.now(UTC) + timedelta(seconds=1)
    # Its timeout passes before anybody looks.
    python(site, "Attempt.objects.update(deadline_at=Attempt.objects.get().started_at)")
    site.call("stop", execution)
    site.worker()
    row = site.ended(execution)
    assert (row["status"], job.starts) == ("ok", 1)
    assert datetime.fromisoformat(row["finished_at"]) < ended_by
    assert site.log(execution).split() == ["before", *map(str, range(1, 50001))]


def test_a_timeout_holds_while_nobody_watches_and_is_retried(site, job, where):
    site.apply(job.task(timeout="2s", retries=1, retry_delay="1h", **where))
    old = start_faulty(site, "tasks.worker.writer:_write_chunks", after=True)
    execution = site.run("job")
    old.wait(60)
    wait_for(lambda: job.starts and not job.is_running)
    site.worker()
    row = wait_for(lambda: (row := site.execution(execution))["status"] == "queued" and row)
    assert (row["detail"], job.starts) == ("It did not end within its timeout of 2 s.", 1)


def test_a_stop_while_nobody_watches_is_delivered_even_if_the_task_is_deleted(site, job, where):
    site.apply(job.task(**where))
    old = site.worker()
    execution = job.launch()
    kill(old)
    site.call("stop", execution)
    python(site, "from tasks.engine import controls; controls.delete(Task.objects.all())")
    site.worker()
    wait_for(lambda: not job.is_running)
    wait_for(lambda: python(site, "print(Execution.objects.get().status)").strip() == "stopped")


def test_a_maintain_is_adopted_with_its_result_although_its_file_is_gone(site):
    source, go = site.home / "maintains" / "books.py", site.folder / "go"
    source.write_text(
        "import os, time\nfrom dueline import maintain\n@maintain(public=True)\n"
        "def close(context):\n    print('before', flush=True)\n"
        f"    while not os.path.exists('{go}'): time.sleep(0.05)\n"
        "    context.set_output('rows', 7)\n    return 'closed'\n"
    )
    site.apply({"name": "job", "maintain": "close", "outputs": ["rows"]})
    old = site.worker()
    execution = Job(site).launch()
    kill(old)
    source.unlink()
    site.worker()
    go.touch()
    row = site.ended(execution)
    assert (row["status"], row["result"], row["outputs"]) == ("ok", "closed", {"rows": "7"})
    assert nothing_is_left(site)


LOCAL_STAGES = [
    ("tasks.worker.slots:Slots.start", False),
    ("tasks.runtime.checks:why_unmet", True),
    ("tasks.runtime.keeper.client:Keeper.start", False),
    ("tasks.actions.command:_outcome", False),
    ("tasks.worker.writer:Writer._write_results", False),
    ("tasks.worker.writer:Writer._write_results", True),
]
SSH_STAGES = [
    ("tasks.engine.controls.adoption:note_start", False),
    ("tasks.engine.controls.adoption:note_start", True),
    ("servers.ssh.following:Follower.follow", False),
    ("tasks.worker.writer:Writer._write_results", False),
]


@pytest.mark.parametrize(
    ("where", "function", "after"),
    [
        *(("local", *stage) for stage in LOCAL_STAGES),
        ("local", "tasks.runtime.keeper.client:Keeper.start", True),
        *(pytest.param("ssh", *stage, marks=pytest.mark.thorough) for stage in SSH_STAGES),
    ],
    indirect=["where"],
)
def test_a_kill_at_any_stage_gives_one_start_and_spends_no_retry(site, job, where, function, after):
    # The keeper's own condition would be the first thing that it is asked to start.
    conditions = [] if "Keeper" in function else [{"file_exists": str(site.folder)}]
    site.apply(job.task(preconditions=conditions, **where))
    job.end()
    execution = site.run("job")
    assert start_faulty(site, function, after).wait(60) == -signal.SIGKILL
    site.worker()
    row = site.ended(execution)
    assert (row["status"], row["attempt"], job.starts) == ("ok", 1, 1)
    assert site.log(execution) == "before\nafter\n"
    assert nothing_is_left(site)


def test_a_killed_keeper_loses_its_job_and_the_worker_goes_on(site, job):
    site.apply(job.task(), {"name": "other", "command": "true"})
    worker = site.worker()
    site.ended(site.run("other"))
    execution = job.launch()
    (keeper,) = site.keepers()
    keeper.kill()
    row = site.ended(execution)
    assert (row["status"], job.is_running) == ("lost", False)
    assert "keeper" in row["detail"]
    assert site.ended(site.run("other"))["status"] == "ok"
    # Its processes are known to be dead, so it does not keep its place.
    job.launch()
    job.end()
    worker.terminate()
    assert (worker.wait(60), list(site.home.glob("spool/*"))) == (0, [])


@pytest.mark.parametrize("fault", ["keeper killed", "spool removed"])
def test_what_no_keeper_can_account_for_is_lost_and_ended(site, job, fault):
    site.apply(job.task())
    old = site.worker()
    execution = job.launch()
    kill(old)
    if fault == "keeper killed":
        site.keepers()[0].kill()
    else:
        # Until it has sealed its journal, the keeper would write the spool anew.
        (journal,) = site.home.glob("spool/*/journal")
        wait_for(lambda: b'"sealed"' in journal.read_bytes())
        shutil.rmtree(site.home / "spool")
    site.worker()
    row = site.ended(execution)
    assert (row["status"], job.is_running, job.starts) == ("lost", False, 1)
    assert "outcome is unknown" in row["detail"]


def test_of_two_workers_that_want_the_same_runs_one_gets_each(site, where):
    jobs = [Job(site, f"job-{number}") for number in range(3)]
    site.apply(*(job.task(**where) for job in jobs))
    old = site.worker("--name", "old")
    executions = [job.launch() for job in jobs]
    kill(old)
    rivals = [site.start("worker", "--name", name, "--slots", 1) for name in "ab"]
    for rival in rivals:
        rival.wait_for("is ready")
    wait_for(lambda: all(row["worker"] != "old" for row in site.history()))
    for job, execution in zip(jobs, executions, strict=True):
        job.end()
        assert (site.ended(execution)["status"], site.log(execution)) == ("ok", "before\nafter\n")
        assert sum(each.output.count(f"Adopting execution {execution} ") for each in rivals) == 1


def test_an_upgrade_leaves_the_job_running_and_its_adopter_may_leave_it_again(site, job, where):
    site.apply(job.task(**where), {"name": "other", "command": "true"})
    site.serve("--on-stop", "leave")
    execution = job.launch()
    site.processes[-1].terminate()
    assert (site.processes[-1].wait(60), job.is_running) == (0, True)
    site.command("migrate")
    second = site.worker("--on-stop", "leave", "--slots", 1)
    other = site.run("other")
    assert "Adopting" in second.output
    assert site.execution(other)["waits_for"] == "Waits for a free slot."
    second.terminate()
    assert (second.wait(60), job.is_running, site.execution(other)["status"]) == (0, True, "queued")
    site.worker()
    job.end()
    assert (site.ended(execution)["status"], site.log(execution)) == ("ok", "before\nafter\n")
    assert nothing_is_left(site)


def test_a_worker_that_leaves_cuts_off_a_request_and_puts_back_what_has_not_begun(site, job):
    checked, later = Job(site, "checked"), Job(site, "later")
    condition = {"file_exists": str(site.folder)}
    target = partial(replace_file_check, checked.task()["command"])
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}/"
        slow = {"name": "slow", "http": url, "retries": 1}
        site.apply(job.task(), slow, later.task(preconditions=[condition]))
        worker = site.start("worker", "--on-stop", "leave", target=target, DUELINE_GRACE="1")
        executions = job.launch(), site.run("slow"), site.run("later")
        wait_for(lambda: checked.starts)
        mute.settimeout(60)
        with mute.accept()[0]:
            worker.terminate()
            assert (worker.wait(60), job.is_running, checked.is_running) == (0, True, False)
    rows = [site.execution(each) for each in executions]
    assert [row["status"] for row in rows] == ["running", "lost", "queued"]
    assert rows[1]["detail"] == "It was cut off as its worker left, so the outcome is unknown."
    later.go()
    site.worker()
    row = site.ended(executions[2])
    assert (row["status"], row["attempt"], later.starts) == ("ok", 1, 1)


@pytest.mark.thorough
def test_a_worker_that_cannot_finish_leaving_in_time_loses_nothing_that_outlives_it(site, job):
    stuck = Job(site, "stuck")
    site.apply(job.task(), stuck.task())
    # One run ignores all that it is told, as a plug-in may.
    target = partial(hang_in_task, "stuck")
    worker = site.start("worker", "--on-stop", "leave", target=target, DUELINE_GRACE="1")
    executions = job.launch(), site.run("stuck")
    worker.wait_for("hanging").terminate()
    assert (worker.wait(60), job.is_running) == (0, True)
    site.worker()
    stuck.go()
    job.end()
    assert [site.ended(each)["status"] for each in executions] == ["ok", "ok"]
    assert (job.starts, stuck.starts) == (1, 1)


def test_adopted_items_keep_their_shares_and_a_hold_keeps_back_only_the_next(site, job):
    for_each = {"values": ["north", "south", "west"]}
    task = job.task(after='echo "of=$item" >> "$DUELINE_OUTPUT"', for_each=for_each, outputs=["of"])
    site.apply(task | {"uses": {"disks": 1}}, pools=[{"name": "disks", "size": 2}])
    old = site.worker()
    parent = site.run("job")
    wait_for(lambda: job.starts == 2)
    kill(old)
    site.call("hold", "job")
    site.worker()
    job.end()
    count = "print(Execution.objects.filter(status='ok').count())"
    wait_for(lambda: python(site, count).strip() == "2")
    assert job.starts == 2
    site.call("release", "job")
    row = site.ended(parent)
    assert (row["status"], row["outputs"], job.starts) == ("ok", {"of": "north\nsouth\nwest"}, 3)


@pytest.mark.parametrize(
    ("checks", "status"), [([], "warning"), ([{"output_lacks": "x"}], "error")]
)
def test_output_that_the_spool_has_lost_shows_in_the_status(site, job, checks, status):
    site.apply(job.task(after="seq 50000", postconditions=checks, retries=1))
    old = site.worker()
    execution = job.launch()
    kill(old)
    job.end()
    wait_for(lambda: not site.keepers())
    (output,) = site.home.glob("spool/*/*/0")
    output.unlink()
    site.worker()
    row = site.ended(execution)
    assert (row["status"], row["exit_code"], job.starts) == (status, 0, 1)
    assert row["detail"].startswith("Some of its output is missing, since the spool was full or")


@pytest.mark.skipif(ON_POSTGRESQL, reason="runs in the SQLite pass")
def test_a_restored_backup_neither_adopts_nor_repeats_what_was_running(site, job, where, tmp_path):
    site.apply(job.task(**where))
    site.worker()
    execution = job.launch()
    site.command("backup", tmp_path / "backup")
    with Site(tmp_path) as restored:
        restored.command("restore", tmp_path / "backup")
        restored.worker()
        assert (restored.ended(execution)["status"], job.is_running) == ("lost", True)
    job.end()
    assert (site.ended(execution)["status"], job.starts) == ("ok", 1)


@pytest.fixture
def other_host(site, tmp_path):
    """A site with the same database and key, and another home."""
    site.environment |= SHORT_INTERVALS
    (tmp_path / "home").mkdir()
    shutil.copy(site.home / "encryption.key", tmp_path / "home")
    with Site(tmp_path, site.environment["DUELINE_DATABASE_URL"]) as other:
        other.environment |= SHORT_INTERVALS
        yield other


@only_on_postgresql
def test_work_on_a_host_without_workers_is_lost_until_its_result_comes(site, job, other_host):
    repeatable = Job(site, "repeatable")
    site.apply(job.task(timeout="1h"), repeatable.task(repeatable=True))
    old = site.worker("--name", "old")
    execution, repeated = job.launch(), repeatable.launch()
    (first,) = pids_in(site.folder / "repeatable.pids")
    other_host.worker("--name", "elsewhere")
    kill(old)
    assert (site.ended(execution)["status"], job.is_running) == ("lost", True)
    wait_for(lambda: repeatable.starts == 2)
    assert not is_alive(first)
    site.worker("--name", "back")
    assert (site.execution(site.run("job"))["status"], job.is_running) == ("queued", True)
    job.end()
    repeatable.end()
    wait_for(lambda: site.execution(execution)["status"] == "ok")
    assert site.log(execution) == "before\nafter\n"
    assert (site.ended(repeated)["status"], repeatable.starts) == ("ok", 2)
    assert nothing_is_left(site)


@only_on_postgresql
def test_a_frozen_worker_that_wakes_leaves_alone_what_was_adopted(site, job, other_host, sshd):
    between = site.folder / "between"
    before = f"echo before; until [ -e {between} ]; do sleep 0.05; done; echo between"
    site.apply(job.task(before, server="box", repeatable=True), servers=[sshd.definition()])
    frozen = site.worker("--name", "frozen")
    execution = job.launch()
    adopter = other_host.worker("--name", "adopter")
    frozen.send_signal(signal.SIGSTOP)
    between.touch()
    adopter.wait_for("Adopting")
    wait_for(lambda: "between" in site.log(execution))
    frozen.send_signal(signal.SIGCONT)
    frozen.wait_for("has been taken over")
    frozen.terminate()
    assert (frozen.wait(60), job.is_running) == (0, True)
    job.end()
    row = site.ended(execution)
    assert (row["status"], row["worker"], job.starts) == ("ok", "adopter", 1)
    assert site.log(execution) == "before\nbetween\nafter\n"


@only_on_postgresql
def test_what_a_frozen_worker_has_not_begun_is_run_by_another_of_its_home(site, job, where):
    site.environment |= SHORT_INTERVALS
    site.apply(job.task(**where))
    frozen = start_faulty(site, "tasks.runtime.phases:Phases._work", number=signal.SIGSTOP)
    frozen.wait_for("is ready")
    execution = site.run("job")
    wait_for(lambda: site.execution(execution)["status"] == "running")
    site.worker("--name", "other")
    wait_for(lambda: job.starts)
    frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    assert frozen.wait(60) == 0
    job.end()
    row = site.ended(execution)
    assert (row["status"], row["worker"], row["attempt"], job.starts) == ("ok", "other", 1, 1)


@only_on_postgresql
def test_a_frozen_worker_that_wakes_does_not_start_what_was_called_lost(site, job, other_host):
    site.apply(job.task())
    frozen = start_faulty(site, "tasks.runtime.phases:Phases._work", number=signal.SIGSTOP)
    frozen.wait_for("is ready")
    execution = site.run("job")
    wait_for(lambda: site.execution(execution)["status"] == "running")
    other_host.worker()
    assert site.ended(execution)["status"] == "lost"
    frozen.send_signal(signal.SIGCONT)
    row = wait_for(lambda: (row := site.execution(execution))["status"] != "lost" and row)
    assert (row["status"], job.starts) == ("error", 0)
    assert row["detail"].startswith("It was not started")
