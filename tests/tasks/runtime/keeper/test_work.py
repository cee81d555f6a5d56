"""Work that outlives its worker, and what the next worker finds."""

import json
import time

import pytest

from dueline import Context
from dueline.messages import pack_context, unpack_answer
from servers.work import LetGo, NeverStarted
from tasks.actions.maintains import pool
from tasks.runtime.chunks import KEPT_BYTES
from tasks.runtime.keeper import spools
from tests.support.hosts import is_alive
from tests.support.parts import wait_for
from tests.tasks.runtime.keeper.conftest import PAUSE

pytestmark = pytest.mark.real_clock
SECRET = "made-up-word"


def test_a_short_command_needs_no_file_and_a_settled_worker_leaves_nothing(home):
    attempt = home.attempt()
    attempt.capture.write("before\n")
    assert attempt.start("echo out; exit 3").result() == 3
    attempt.capture.write("after\n")
    assert attempt.stored() == attempt.capture.text() == "before\nout\nafter\n"
    assert attempt.work.ending.interruption is None
    assert {path.name for path in attempt.keeper.spool.iterdir()} == {"journal", "control"}
    assert not [p for p in [home.spools, *home.spools.rglob("*")] if p.stat().st_mode & 0o077]
    attempt.work.forget()
    attempt.keeper.close()
    assert not list(home.spools.iterdir())


def test_an_adopter_reads_on_with_no_gap_no_repeat_and_no_half_of_a_secret(home):
    first = home.attempt(secrets=[SECRET], sought=["ERROR", "absent"])
    first.start(f"echo ERROR; printf 'one made-'; {PAUSE}; echo up-word; seq 50000; exit 4")
    wait_for(lambda: first.stored() == "ERROR\none ")
    home.leave(first.keeper)
    with pytest.raises(LetGo):
        first.result()
    assert first.look() == spools.Sighting("running", "the memo")
    heir = first.adopted(sought=["ERROR", "absent"]).attach()
    home.go()
    assert heir.result() == 4
    expected = "ERROR\none ********\n" + "".join(f"{n}\n" for n in range(1, 50_001))
    assert heir.stored() == heir.capture.text() == expected
    assert heir.capture.size == heir.capture.length("stdout") == len(expected)
    assert (heir.capture.has_seen("ERROR"), heir.capture.has_seen("absent")) == (True, False)
    assert b"up-word" not in home.on_disk()


def test_work_that_ended_unwatched_is_reported_as_it_ended(home):
    first = home.attempt().start(f'{PAUSE}; echo rows=7 >"$DUELINE_OUTPUT"; echo done', True)
    home.paused()
    home.finish_unwatched(first.keeper)
    ended_by = time.time()
    assert first.look().state == "ended"
    heir = first.adopted(seconds_left=-1)
    heir.is_stopped = True
    assert (heir.attach().result(), heir.stored(), heir.file.content) == (0, "done\n", b"rows=7\n")
    assert heir.work.ending.interruption is None
    assert first.claimed_at < heir.work.ending.at < ended_by
    spools.tidy(home.spools, lambda: [first.token])
    assert first.keeper.spool.exists()
    spools.tidy(home.spools, list)
    assert list(home.spools.iterdir()) == [heir.keeper.spool]


def test_a_timeout_holds_with_no_worker(home):
    first = home.attempt(seconds_left=1).start(PAUSE)
    (pid,) = home.paused()
    home.leave(first.keeper)
    wait_for(lambda: not is_alive(pid))
    heir = first.adopted().attach()
    assert (heir.result(), heir.work.ending.interruption) == (143, "timeout")


def test_an_adopter_can_stop_it_and_the_old_owner_cannot_remove_its_output(home):
    first = home.attempt().start(f"seq 50000; {PAUSE}")
    home.paused()
    heir = first.adopted()
    heir.is_stopped = True
    assert (heir.attach().result(), heir.work.ending.interruption) == (143, "stopped")
    assert first.result() == 143
    first.work.forget()
    assert home.attempt(first.keeper).start("true").result() == 0
    assert heir.stored().split() == [str(number) for number in range(1, 50_001)]
    heir.work.forget()
    wait_for(lambda: not (first.keeper.spool / first.token).exists())


def test_repeatable_work_lasts_as_long_as_the_lease_of_whoever_has_it(home):
    keeper, next_keeper = home.keeper(), home.keeper()
    keeper.renew_lease(300)
    next_keeper.renew_lease(300)
    adopted, unwanted, other = (
        home.attempt(keeper, repeatable=repeatable).start(PAUSE) for repeatable in (1, 1, 0)
    )
    home.paused(3)
    heir, polls = adopted.adopted(next_keeper, repeatable=True), []
    heir.in_thread(heir.work.attach, heir.capture, lambda: polls.append(1), None)
    wait_for(lambda: len(polls) > 1)
    keeper.renew_lease(0)
    assert (unwanted.result(), unwanted.work.ending.interruption) == (143, "lost")
    assert adopted.look().state == "running"
    next_keeper.renew_lease(0)
    assert (heir.result(), heir.work.ending.interruption) == (143, "lost")
    home.go()
    assert other.result() == 0


def test_nothing_starts_past_the_lease_until_it_is_renewed(home):
    attempt, asked = home.attempt(), []
    attempt.keeper.renew_lease(-1)
    start = attempt.keeper.start
    attempt.keeper.start = lambda *arguments: asked.append(1) or start(*arguments)
    attempt.start("touch ran")
    wait_for(lambda: len(asked) > 2)
    assert not (home.path / "ran").exists()
    attempt.keeper.renew_lease(300)
    assert attempt.result() == 0


def test_never_started_is_final_also_while_the_old_worker_lives(home):
    attempt = home.attempt()
    assert attempt.look().state == "never started"
    with pytest.raises(NeverStarted):
        attempt.start("touch ran").result()
    other = home.attempt(attempt.keeper)
    home.leave(attempt.keeper)
    wait_for(lambda: not is_alive(attempt.keeper.pid))
    assert (attempt.look().state, other.look().state) == ("never started", "never started")
    assert not (home.path / "ran").exists()


def test_the_journal_stays_small_and_what_it_dropped_is_never_called_unstarted(home):
    keeper = home.keeper()
    running = home.attempt(keeper).start(PAUSE)
    done = [home.attempt(keeper) for _ in range(60)]
    for attempt in done:
        assert attempt.start("head -c 60000 /dev/zero | tr '\\0' x").result() == 0
        attempt.work.forget()
    unstarted = home.attempt(keeper)
    home.finish_unwatched(keeper)
    assert len(home.on_disk()) < 1_500_000
    # A restored backup can hold such an attempt as running.
    assert "its spool no longer holds it" in done[0].look().cause
    assert (running.look().state, unstarted.look().state) == ("ended", "never started")


def test_a_flood_takes_bounded_room_and_keeps_its_head_and_tail(home):
    attempt = home.attempt().start("echo first; yes | head -c 30000000; echo last")
    assert attempt.result() == 0
    assert len(home.on_disk()) < 2 * KEPT_BYTES + 3_500_000
    for text in (attempt.stored(), attempt.capture.text()):
        head, gap, tail = text.partition("bytes were not kept")
        assert (head[:7], bool(gap), tail[-5:]) == ("first\ny", True, "last\n")
        assert min(len(head), len(tail)) >= KEPT_BYTES
        assert "[" not in tail
    assert attempt.capture.size == 30_000_011


def test_a_secret_in_the_outputs_file_reaches_its_worker_but_not_the_disk(home):
    first = home.attempt(secrets=[SECRET])
    first.start('echo "key=$key" >"$DUELINE_OUTPUT"', True, key=SECRET).result()
    assert first.file.content == f"key={SECRET}\n".encode()
    heir = first.adopted().attach()
    assert (heir.result(), heir.file.content) == (0, b"")
    assert "holds a secret" in heir.file.problem
    assert SECRET.encode() not in home.on_disk()


def test_a_maintain_outlives_its_worker_and_its_answer_is_masked(home, maintains):
    maintains.write(f"""
        @maintain(public=True)
        def load(context: Context, key):
            subprocess.run({PAUSE!r}, shell=True, cwd={str(home.path)!r})
            print("loaded with", key)
            context.warn(key)
            context.set_output("rows", key)
            return "used " + key
    """)
    module = "dueline_maintains.jobs"
    request = {
        "function": "dueline.maintains:run_maintain",
        "arguments": {"source": module, "module": module, "name": "load"},
        "context": pack_context(Context(parameters={"key": SECRET})),
    }
    first = home.attempt(secrets=[SECRET])
    call = {"recipe": pool.recipe(), "request": json.dumps(request)}
    first.in_thread(first.work.call, call, first.capture, bool)
    home.paused()
    home.finish_unwatched(first.keeper)
    assert first.look() == spools.Sighting("ended", "the memo", is_call=True)
    heir, context = first.adopted(), Context()
    outcome = unpack_answer(heir.work.attach_call(heir.capture, bool), context)
    assert (outcome.status, outcome.result, context.warnings) == ("ok", "used ********", ["*" * 8])
    assert context.outputs.problem.startswith("The output rows holds a secret.")
    assert heir.stored() == "loaded with ********\n"
    assert SECRET.encode() not in home.on_disk()


def test_many_commands_are_stopped_together(home):
    keeper = home.keeper()
    attempts = [
        home.attempt(keeper).start("echo $$ >>pids; sleep 300; echo late") for _ in range(40)
    ]
    home.paused(40)
    for attempt in attempts:
        attempt.is_stopped = True
    assert {(attempt.result(), attempt.stored()) for attempt in attempts} == {(143, "")}
