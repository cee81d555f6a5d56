"""A killed keeper, a full disk and a damaged spool: a true status, and never a second start."""

import os
import resource
import shutil
import signal

import psutil
import pytest

from dueline import ConnectionLost, Failure
from tasks.runtime.keeper import local, spools
from tasks.runtime.keeper.journal import JournalReader
from tests.support.hosts import is_alive
from tests.support.parts import wait_for
from tests.tasks.runtime.keeper.conftest import PAUSE

pytestmark = pytest.mark.real_clock
needs_prlimit = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")


def limit_files(keeper, size):
    """To the keeper this is a full disk: a write stops short, and the next one fails."""
    resource.prlimit(keeper.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_killed_keeper_loses_its_work_and_is_replaced(home):
    done = home.attempt().start("exit 3")
    assert done.result() == 3
    running = home.attempt(done.keeper).start(f"echo so far; exec env -i sh -c '{PAUSE}'")
    (pid,) = home.paused()
    wait_for(running.stored)
    os.kill(done.keeper.pid, signal.SIGKILL)
    with pytest.raises(ConnectionLost, match="its keeper process was killed"):
        running.result()
    assert not is_alive(pid)
    assert (running.stored(), running.capture.size) == ("so far\n", 7)
    assert home.attempt(done.keeper).start("exit 4").result() == 4
    assert (done.look().state, running.look().state) == ("ended", "unknown")


def test_a_start_that_a_killed_keeper_had_not_read_is_made_once_by_the_next(home):
    keeper = home.keeper()
    home.attempt(keeper).start("true").result()
    os.kill(keeper.pid, signal.SIGSTOP)
    attempt = home.attempt(keeper).start("echo once >>ran")
    wait_for(lambda: attempt.token in keeper._followed)
    os.kill(keeper.pid, signal.SIGKILL)
    assert (attempt.result(), (home.path / "ran").read_text()) == (0, "once\n")


def test_a_new_keeper_holds_only_what_is_not_stored_yet(home):
    stored = home.attempt().start("seq 50000")
    keeper = stored.keeper
    unstored = home.attempt(keeper).start("exit 3")
    assert (stored.result(), unstored.result()) == (0, 3)
    stored.work.forget()
    wait_for(lambda: not (keeper.spool / stored.token).exists())
    killed = keeper.pid
    os.kill(killed, signal.SIGKILL)
    wait_for(lambda: keeper.pid != killed)
    later = home.attempt(keeper).start("true")
    later.result()
    assert JournalReader(keeper.spool).refresh().entries[unstored.token]["end"]["code"] == 3
    for each in (unstored, later):
        each.work.forget()
    keeper.close()
    assert not list(home.spools.iterdir())


def test_a_journal_that_is_cut_short_as_its_keeper_is_killed_gives_no_second_start(home):
    attempt = home.attempt().start(PAUSE)
    home.paused()
    wait_for(lambda: attempt.work._job._has_begun)
    os.kill(attempt.keeper.pid, signal.SIGSTOP)
    journal = attempt.keeper.spool / "journal"
    journal.write_bytes(journal.read_bytes().splitlines(keepends=True)[0])
    os.kill(attempt.keeper.pid, signal.SIGKILL)
    home.go()
    with pytest.raises(ConnectionLost):
        attempt.result()
    assert len(home.paused()) == 1


def test_an_adopter_ends_the_work_of_a_keeper_that_was_killed(home):
    keeper = home.keeper()
    followed, found_later, unwanted = (home.attempt(keeper).start(PAUSE) for _ in range(3))
    pids = home.paused(3)
    home.leave(keeper)
    heir = followed.adopted().attach()
    os.kill(keeper.pid, signal.SIGKILL)
    with pytest.raises(ConnectionLost, match="its keeper process was killed"):
        heir.result()
    assert "its keeper process was killed" in found_later.look().cause
    assert sum(map(is_alive, pids)) == 1
    spools.tidy(home.spools, list)
    assert not any(map(is_alive, pids))
    assert unwanted.look().state == "unknown"


def test_a_frozen_keeper_holds_up_no_heartbeat_and_proves_nothing(home, monkeypatch):
    attempt = home.attempt().start(PAUSE)
    home.paused()
    os.kill(attempt.keeper.pid, signal.SIGSTOP)
    monkeypatch.setattr(spools, "PATIENCE_SECONDS", 0.1)
    assert "its keeper does not answer" in home.attempt(attempt.keeper).look().cause
    assert attempt.look().state == "running"
    large = home.attempt(attempt.keeper).start("true", **{f"v{n}": "x" * 99_999 for n in range(9)})
    wait_for(attempt.keeper._sending.locked)
    attempt.keeper.renew_lease(300)
    os.kill(attempt.keeper.pid, signal.SIGCONT)
    assert large.result() == 0


def test_a_stop_holds_with_a_frozen_keeper_which_then_leaves_nothing(home, monkeypatch):
    monkeypatch.setattr(local, "GRACE_SECONDS", -1)
    attempt = home.attempt().start(f"echo so far; {PAUSE}")
    (pid,) = home.paused()
    wait_for(attempt.stored)
    os.kill(attempt.keeper.pid, signal.SIGSTOP)
    attempt.is_stopped = True
    wait_for(lambda: not is_alive(pid))
    attempt.work.forget()
    wait_for(lambda: not attempt.keeper._forgotten)
    os.kill(attempt.keeper.pid, signal.SIGCONT)
    assert attempt.result() == 143
    attempt.keeper.close()
    assert not list(home.spools.iterdir())


@needs_prlimit
def test_on_a_full_disk_nothing_starts_and_running_work_keeps_its_true_status(home):
    running = home.attempt().start(f"{PAUSE}; seq 100000; exit 3")
    home.paused()
    limit_files(running.keeper, 100)
    refused = home.attempt(running.keeper).start("touch ran")
    with pytest.raises(Failure, match=r"not started, since the spool .* File too large"):
        refused.result()
    home.go()
    assert running.result() == 3
    assert running.work.output_problem.endswith("could not be written: File too large.")
    assert "bytes were lost, since the spool could not be written: File too" in running.stored()
    limit_files(running.keeper, resource.RLIM_INFINITY)
    assert home.attempt(running.keeper).start("true").result() == 0
    assert (running.look().state, refused.look().state) == ("ended", "never started")
    assert not (home.path / "ran").exists()


@needs_prlimit
def test_a_keeper_with_no_worker_holds_an_ending_until_the_disk_takes_it(home):
    first = home.attempt().start(f"{PAUSE}; echo done; exit 3")
    (pid,) = home.paused()
    limit_files(first.keeper, 100)
    home.leave(first.keeper)
    home.go()
    wait_for(lambda: not psutil.pid_exists(pid))
    heir = first.adopted().attach()
    assert first.look().state == "running"
    limit_files(first.keeper, resource.RLIM_INFINITY)
    assert (heir.result(), heir.stored()) == (3, "done\n")


DAMAGE = {
    "emptied": lambda lines: [],
    "cut after a line": lambda lines: lines[:1],
    "cut inside a line": lambda lines: [lines[0], lines[1][:30]],
    "without the work's lines": lambda lines: [line for line in lines if b'[""' in line],
    "with other tokens": lambda lines: [line.replace(b"-", b"_") for line in lines],
    "zeroed": lambda lines: [bytes(len(line)) for line in lines],
}


def test_no_damage_makes_work_that_ran_look_unstarted(home):
    attempt = home.attempt().start(PAUSE)
    home.paused()
    home.finish_unwatched(attempt.keeper)
    journal = attempt.keeper.spool / "journal"
    lines = journal.read_bytes().splitlines(keepends=True)
    for name, damage in DAMAGE.items():
        journal.write_bytes(b"".join(damage(lines)))
        assert attempt.look().state == "unknown", name
    assert "its spool is damaged" in attempt.look().cause
    shutil.rmtree(attempt.keeper.spool)
    assert "its spool cannot be read (No such file" in attempt.look().cause


def test_a_keeper_mends_a_spool_that_was_removed_under_it(home):
    running = home.attempt().start(f"echo early; {PAUSE}; echo late")
    wait_for(lambda: list(running.keeper.spool.glob("*/0")))
    shutil.rmtree(home.spools)
    assert home.attempt(running.keeper).start("true").result() == 0
    spools.tidy(home.spools, list)
    assert running.look().state == "running"
    home.go()
    assert running.result() == 0
    lost = "\n[... 6 bytes were lost, since the spool was full or damaged ...]\n"
    assert running.stored() == f"{lost}late\n"


def test_damaged_output_is_not_shown_as_the_works_own(home):
    first = home.attempt().start(f"echo paid 100; {PAUSE}; exit 3")
    wait_for(lambda: list(first.keeper.spool.glob("*/0")))
    home.finish_unwatched(first.keeper)
    file = first.keeper.spool / first.token / "0"
    file.write_bytes(file.read_bytes().replace(b"100", b"900"))
    heir = first.adopted().attach()
    assert heir.result() == 3
    assert heir.stored() == "\n[... 9 bytes were lost, since the spool was full or damaged ...]\n"


@pytest.mark.parametrize("removed", [None, "0", "15"])
def test_only_a_gap_in_the_head_or_the_tail_is_a_problem(home, removed):
    first = home.attempt().start(f"{PAUSE}; yes | head -c 18000000")
    home.paused()
    home.finish_unwatched(first.keeper)
    if removed:
        (first.keeper.spool / first.token / removed).unlink()
    heir = first.adopted().attach()
    assert (heir.result(), bool(heir.work.output_problem)) == (0, bool(removed))
