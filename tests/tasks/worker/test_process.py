"""Real worker processes, and real signals."""

import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import httpx
import psutil
import psycopg
import pytest

from tests.support.parts import ON_POSTGRESQL, wait_for
from tests.support.postgresql import PostgreSQL
from tests.support.site import Site

only_on_postgresql = pytest.mark.skipif(not ON_POSTGRESQL, reason="runs in the PostgreSQL pass")

#: Short enough to wait out, and long enough for a heartbeat on a busy machine.
LEASE = 6
SHORT_INTERVALS = {"DUELINE_LEASE": str(LEASE), "DUELINE_GRACE": "1"}


def until(path):
    return f"echo started; until [ -e {path} ]; do sleep 0.1; done; echo done"


def started(site, task):
    execution = site.run(task)
    wait_for(lambda: "started" in site.log(execution))
    return execution


def sleepers(site):
    """Processes that a command of the site's noted in a file, and that still live."""
    alive = []
    for pid in map(int, (site.folder / "pids").read_text().split()):
        try:
            alive += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            continue
    return alive


def stubborn(site):
    """A command that only KILL ends. Workers that start from here on send that after a second."""
    site.environment["DUELINE_GRACE"] = "1"
    note = f"sleep 300 & echo $! >> {site.folder}/pids"
    return f"trap '' TERM; {note}; {note}; echo started; wait"


def test_stop_from_another_process_ends_every_process(site):
    site.apply({"name": "stubborn", "command": stubborn(site)})
    site.worker()
    execution = started(site, "stubborn")
    site.command("stop", execution)
    assert (site.ended(execution)["status"], sleepers(site)) == ("stopped", [])


def test_once_a_killed_workers_execution_has_been_stopped_the_next_due_time_runs(site):
    site.apply({"name": "long", "command": stubborn(site), "schedules": [{"cron": "* * * * * *"}]})
    worker = site.worker()
    running = wait_for(lambda: [row for row in site.history() if row["status"] == "running"])
    wait_for(lambda: "started" in site.log(running[0]["id"]))
    worker.kill()
    worker.wait()
    orphans = set(sleepers(site))
    site.worker()
    wait_for(lambda: "overlap" in [row["reason"] for row in site.history()])
    site.command("stop", running[0]["id"])
    assert site.ended(running[0]["id"])["status"] == "stopped"
    assert (len(orphans), orphans & set(wait_for(lambda: sleepers(site)))) == (2, set())


def test_term_waits_for_what_runs_while_a_new_worker_takes_the_rest(site):
    site.apply(
        {"name": "long", "command": until(site.folder / "go")}, {"name": "short", "command": "true"}
    )
    old = site.worker("--name", "old")
    long = started(site, "long")
    old.terminate()
    old.wait_for("Waiting for 1 running")
    site.worker("--name", "new")
    assert site.ended(site.run("short"))["worker"] == "new"
    assert site.execution(long)["status"] == "running"
    (site.folder / "go").touch()
    assert (old.wait(60), site.execution(long)["status"]) == (0, "ok")


def test_a_second_signal_stops_what_runs(site):
    site.apply({"name": "long", "command": until("/never")})
    worker = site.worker()
    long = started(site, "long")
    worker.terminate()
    worker.wait_for("Waiting for 1 running").terminate()
    assert (worker.wait(60), site.execution(long)["status"]) == (0, "stopped")


def test_a_workflow_survives_a_restart_between_steps(site):
    site.apply(
        {
            "name": "first",
            "command": until(site.folder / "go"),
            "dependencies": [{"task": "second", "blocking": True}],
        },
        {"name": "second", "command": "true"},
    )
    worker = site.worker("--slots", 1)
    first = started(site, "first")
    worker.terminate()
    worker.wait_for("Waiting for 1 running")
    (site.folder / "go").touch()
    worker.wait(60)
    assert [row["status"] for row in site.history()] == ["queued", "waiting"]
    site.worker("--slots", 1)
    assert site.ended(first)["status"] == "ok"


def test_three_workers_and_four_web_processes_run_each_due_time_once(site):
    workers = [site.start("worker", "--name", name) for name in "abc"]
    for _ in range(4):
        site.serve("--no-worker")
    for worker in workers:
        worker.wait_for("is ready")
    ran = site.folder / "ran"
    task = {
        "command": f'echo "$DUELINE_TASK $DUELINE_DUE_AT" >> {ran}',
        "schedules": [{"every": "1s"}],
        "overlap": "allow",
        "missed": "all",
        "keep": 1000,
    }
    site.apply(*(task | {"name": f"task-{number}"} for number in range(20)))
    wait_for(lambda: ran.exists() and ran.read_text().count("task-19 ") >= 5, 120)
    site.command("deactivate", *(f"task-{number}" for number in range(20)))
    wait_for(lambda: all(row["finished_at"] for row in site.history()))
    rows = site.history()
    times = sorted({datetime.fromisoformat(row["due_at"]) for row in rows})
    assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(seconds=1)}
    assert len({(row["task"], row["due_at"]) for row in rows}) == len(rows) == 20 * len(times)
    starts = Counter(ran.read_text().splitlines())
    assert (len(starts), max(starts.values())) == (sum(r["status"] == "ok" for r in rows), 1)


def test_a_group_whose_members_end_together_ends_once_each_time(site):
    ended = site.folder / "ended"
    site.apply(
        {"name": "left", "command": "true", "overlap": "allow"},
        {"name": "right", "command": "true", "overlap": "allow"},
        {"name": "after", "command": f'echo "$DUELINE_DUE_AT" >> {ended}', "overlap": "allow"},
        {
            "name": "both",
            "group": {"mode": "parallel", "members": ["left", "right"]},
            "dependencies": [{"task": "after"}],
            "schedules": [{"every": "1h", "start": "2020-01-01", "end": "2020-01-05 03:00"}],
            "overlap": "allow",
            "keep": 1000,
        },
    )
    for worker in [site.start("worker", "--name", name) for name in "ab"]:
        worker.wait_for("is ready")
    site.command("backfill", "both", "--start", "2020-01-01", "--end", "2020-02-01")
    wait_for(lambda: sum(row["status"] == "ok" for row in site.history("both")) == 100, 200)
    times = ended.read_text().split()
    assert len(times) == len(set(times)) == 100


@pytest.mark.parametrize("fault", ["frozen", "locked"])
def test_a_worker_held_up_across_due_times_lives_and_accounts_for_them(site, fault):
    if fault == "locked" and ON_POSTGRESQL:
        pytest.skip("runs in the SQLite pass")
    worker = site.worker()
    site.apply(
        {"name": "tick", "command": "true", "schedules": [{"cron": "* * * * * *"}], "keep": 1000}
    )
    wait_for(site.history)
    if fault == "frozen":
        worker.send_signal(signal.SIGSTOP)
        time.sleep(3)
        worker.send_signal(signal.SIGCONT)
    else:
        with closing(sqlite3.connect(site.home / "dueline.sqlite3", timeout=30)) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            time.sleep(3)
    freed = datetime.now(UTC)

    def has_run_since():
        ran = [row["due_at"] for row in site.history() if row["status"] == "ok"]
        return any(datetime.fromisoformat(due) > freed for due in ran)

    wait_for(has_run_since)
    rows = site.history()
    times = [datetime.fromisoformat(row["last_due_at"] or row["due_at"]) for row in rows]
    span = max(times) - min(datetime.fromisoformat(row["due_at"]) for row in rows)
    assert sum(row["skip_count"] or 1 for row in rows) == span.total_seconds() + 1
    assert "missed" in [row["reason"] for row in rows]


@pytest.mark.skipif(ON_POSTGRESQL, reason="runs in the SQLite pass")
def test_a_worker_outlives_a_full_disk_and_stores_the_result_late(site):
    site.apply({"name": "long", "command": until(site.folder / "go")})
    worker = site.worker()
    long, process = started(site, "long"), psutil.Process(worker.pid)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    # No file can be written beyond this, which SQLite meets as it would a full disk.
    process.rlimit(psutil.RLIMIT_FSIZE, (4096, limits[1]))
    (site.folder / "go").touch()
    worker.wait_for("Results are held")
    process.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert (site.ended(long)["status"], site.log(long)) == ("ok", "started\ndone\n")


@pytest.mark.database
@only_on_postgresql
def test_an_outage_of_postgresql_loses_nothing_and_shows_in_the_health_check(tmp_path):
    with PostgreSQL() as server, Site(tmp_path, server.url("postgres")) as site:
        site.environment |= SHORT_INTERVALS
        site.apply({"name": "long", "command": until(tmp_path / "go")})
        health = site.serve() + "/healthz"
        judge = site.worker("--name", "judge")
        long = started(site, "long")
        wait_for(lambda: httpx.get(health, timeout=30).status_code == 200)
        server.stop()
        every_lease_is_over = time.monotonic() + LEASE + 1
        (tmp_path / "go").touch()
        assert httpx.get(health, timeout=30).status_code == 503
        time.sleep(max(every_lease_is_over - time.monotonic(), 0))
        server.start()
        row = site.ended(long)
        assert (row["status"], row["detail"], site.log(long)) == ("ok", "", "started\ndone\n")
        wait_for(lambda: httpx.get(health, timeout=30).status_code == 200)
        judge.terminate()
        assert (judge.wait(60), "was not told" in judge.output) == (0, False)


@only_on_postgresql
def test_a_worker_exits_even_if_a_duty_is_stuck_on_the_database(site):
    site.command("migrate")
    with psycopg.connect(site.environment["DUELINE_DATABASE_URL"]) as intruder:
        intruder.execute("LOCK TABLE django_apscheduler_djangojob")
        worker = site.worker()
        wait_for(lambda: intruder.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
        worker.terminate()
        assert worker.wait(60) == 0


@only_on_postgresql
def test_a_frozen_workers_work_is_adopted_on_its_host_and_left_alone_when_it_wakes(site):
    site.environment |= SHORT_INTERVALS
    go, starts = site.folder / "go", site.folder / "pids"
    site.apply(
        {"name": "unsafe", "command": until(go)},
        {"name": "safe", "command": f"echo $$ >> {starts}; {until(go)}", "repeatable": True},
    )
    frozen = site.worker("--name", "frozen")
    unsafe, safe = started(site, "unsafe"), started(site, "safe")
    site.worker("--name", "judge")
    frozen.send_signal(signal.SIGSTOP)
    wait_for(lambda: len(starts.read_text().split()) == 2, 120)
    assert (site.execution(unsafe)["status"], len(sleepers(site))) == ("running", 1)
    frozen.send_signal(signal.SIGCONT)
    frozen.wait_for(f"Execution {unsafe} has been taken over").end()
    go.touch()
    rows = map(site.ended, (unsafe, safe))
    assert [(row["status"], row["worker"]) for row in rows] == [("ok", "judge")] * 2


def test_the_worker_prunes_by_itself_and_logs_no_secret(site):
    secret = {"name": "token", "type": "secret", "value": "hunter2"}
    rule = {"cron": "* * * * * *"}
    site.apply(
        {
            "name": "tick",
            "command": "echo $token",
            "keep": 1,
            "schedules": [rule],
            "parameters": [secret],
        }
    )
    worker = site.worker(DUELINE_LOG_LEVEL="debug", DUELINE_LOG_FORMAT="json", DUELINE_LEASE="3")
    first = wait_for(lambda: [row["id"] for row in site.history() if row["status"] == "ok"])[-1]
    wait_for(lambda: first not in [row["id"] for row in site.history()])
    assert '"message": "Starting execution' in worker.output
    assert "hunter2" not in worker.output


def show_time_zones(site):
    """What a command, a script and a maintain find in TZ."""
    (site.home / "maintains").mkdir(exist_ok=True, parents=True)
    show = "print(os.environ.get('TZ'))"
    (site.home / "maintains" / "zone.py").write_text(
        f"import os\nfrom dueline import maintain\n@maintain(public=True)\ndef zone(): {show}\n"
    )
    kinds = ["command", "script", "maintain"]
    site.apply(
        {"name": "command", "command": "echo ${TZ-None}"},
        {"name": "script", "script": {"interpreter": "python", "text": f"import os; {show}"}},
        {"name": "maintain", "maintain": "zone"},
        {"name": "all", "group": {"members": kinds}},
    )
    assert site.ended(site.run("all"))["status"] == "ok"
    return [site.log(row["id"]).strip() for row in site.history() if row["task"] in kinds]


def test_work_inherits_the_time_zone_that_serve_was_started_with(site):
    site.serve(TZ="Asia/Tokyo", DUELINE_TIME_ZONE="Europe/Madrid")
    assert show_time_zones(site) == ["Asia/Tokyo"] * 3


def test_a_worker_that_cannot_write_in_its_home_says_so(site):
    (site.home / "spool").touch()
    done = site.command("worker", exit_code=1)
    assert f"The worker cannot start: File exists ({site.home}/spool)." in done.stderr
