"""Processes that are not an attempt's work, and so must end with their worker."""

import os
import signal
import subprocess
import sys

import pytest

from dueline import Command, ConnectionLost
from dueline.output import MemoryOutput
from servers.environment import MARKER_VARIABLE, child_environment
from tasks.runtime.keeper.local import LocalHost
from tests.support.hosts import is_alive, pids_in
from tests.support.parts import wait_for
from tests.tasks.runtime.keeper.conftest import PAUSE

WORKER = """
import sys, uuid
from pathlib import Path
from dueline import Command, Context
from tasks.runtime.keeper.client import Keeper
from tasks.runtime.keeper.local import LocalHost

keeper = Keeper(Path("spool"))
print(keeper.pid, flush=True)
for text in sys.argv[1:]:
    with keeper.guard(uuid.uuid4().hex, False) as guard:
        Context(host=LocalHost(guard)).run(Command(["sh", "-c", text]))
"""
SLEEPERS = "(setsid sleep 300 & echo $! >>pids); env -i sleep 300 & echo $! >>pids; wait"


def run(attempt, text, output=None):
    command = Command(["sh", "-c", text], directory=str(attempt.home.path))
    host = LocalHost(attempt.guard)
    return attempt.home.threads.submit(host.run, command, output or MemoryOutput(), bool)


def test_a_killed_worker_leaves_only_the_children_of_finished_commands(tmp_path):
    child = "(until [ -e go ]; do sleep 0.1; done; head -c 500000 /dev/zero && touch survived) &"
    argv = [sys.executable, "-c", WORKER, child, SLEEPERS]
    try:
        with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE) as worker:
            try:
                keeper = int(worker.stdout.readline())
                wait_for(lambda: len(pids_in(tmp_path / "pids")) == 2)
            finally:
                worker.kill()
        wait_for(lambda: not any(map(is_alive, pids_in(tmp_path / "pids"))))
    finally:
        (tmp_path / "go").touch()
    wait_for((tmp_path / "survived").exists)
    wait_for(lambda: not is_alive(keeper))


def test_a_conditions_command_ends_with_the_worker_but_not_what_the_work_left_running(home):
    attempt = home.attempt().start(f"sh -c '{PAUSE}' >/dev/null 2>&1 &")
    assert attempt.result() == 0
    home.paused()
    run(attempt, PAUSE)
    daemon, condition = home.paused(2)
    home.leave(attempt.keeper)
    assert (is_alive(daemon), is_alive(condition)) == (True, False)


def test_a_new_keeper_knows_a_plug_ins_own_processes(home):
    attempt = home.attempt()
    keeper, guard = attempt.keeper, attempt.guard
    marked = subprocess.Popen(["sleep", "300"], env={**os.environ, MARKER_VARIABLE: guard.marker})
    watched = subprocess.Popen(["sleep", "300"], start_new_session=True)
    guard.watch(watched.pid)
    os.kill(first := keeper.pid, signal.SIGKILL)
    wait_for(lambda: keeper.pid != first)
    keeper.close()
    assert (marked.wait(60), watched.wait(60)) == (-15, -15)


def test_a_plug_ins_pipe_is_drained(home):
    with subprocess.Popen(["head", "-c", "500000", "/dev/zero"], stdout=subprocess.PIPE) as child:
        home.attempt().guard.drain(child.stdout.fileno())
    assert child.returncode == 0


def test_a_command_is_ended_if_its_keeper_is_killed(home):
    attempt = home.attempt()
    running = run(attempt, SLEEPERS)
    pids = home.paused(2)
    os.kill(attempt.keeper.pid, signal.SIGKILL)
    with pytest.raises(ConnectionLost, match="keeper process was killed"):
        running.result(60)
    assert not any(map(is_alive, pids))


def test_a_command_is_ended_if_its_output_raises(home):
    class Broken(MemoryOutput):
        def write(self, data, stream="stdout"):
            raise KeyError

    with pytest.raises(KeyError):
        run(home.attempt(), "echo $$ >>pids; exec yes", Broken()).result(60)
    wait_for(lambda: not is_alive(*home.paused()))


def test_a_lease_that_runs_out_ends_only_repeatable_attempts(home):
    keeper = home.keeper()
    keeper.renew_lease(300)
    repeatable, other = (run(home.attempt(keeper, repeatable=each), PAUSE) for each in (1, 0))
    home.paused(2)
    keeper.renew_lease(0)
    assert repeatable.result(60) == 143
    home.go()
    assert other.result(60) == 0


def test_the_keeper_stays_through_a_term_and_passes_on_no_descriptor(home):
    attempt, output = home.attempt(), MemoryOutput()
    assert run(attempt, "kill $PPID").result(60) == 0
    assert run(attempt, "echo $PPID; exec ls /dev/fd", output).result(60) == 0
    assert output.text().split() == [str(attempt.keeper.pid), "0", "1", "2", "3"]


def test_the_keeper_loads_nothing_large():
    large = "{'django', 'psutil', 'dueline'}"
    code = f"import sys, tasks.runtime.keeper.process; print({large} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_workers_settings_are_not_inherited():
    assert "DUELINE_ENCRYPTION_KEY" in os.environ
    inherited = child_environment()
    assert inherited["PATH"] == os.environ["PATH"]
    assert not [name for name in inherited if name.startswith(("DUELINE_", "DJANGO_SETTINGS"))]
