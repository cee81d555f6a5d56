"""Servers and networks that neither answer nor hang up."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dueline import Command, ConnectionLost, Failure
from dueline.output import MemoryOutput
from servers import network
from servers.ssh import SshHost, pool, script
from tasks.engine import controls
from tasks.models import Execution, Task
from tests.support.definitions import apply
from tests.support.hosts import is_alive, pids_in
from tests.support.parts import wait_for
from tests.support.relay import Dripping, Relay


def run(server, text, *arguments, interrupted=bool, leased=False):
    command = Command(["sh", "-c", text, "sh", *map(str, arguments)])
    return SshHost(server, leased).run(command, MemoryOutput(), interrupted)


@pytest.fixture
def endless_patience(monkeypatch):
    monkeypatch.setattr(network, "ANSWER_SECONDS", 3600)


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(script, "BEAT_SECONDS", 0.2)
    monkeypatch.setattr("servers.ssh.run.BEAT_SECONDS", 0.05)


def test_a_greeting_that_drips_is_given_up(sshd, monkeypatch):
    monkeypatch.setattr(network, "ANSWER_SECONDS", 0.2)
    with Dripping(b"x") as server, pytest.raises(Failure, match="did not answer in time"):
        run(sshd.server(port=server.port), "true")


def test_an_interruption_ends_the_wait_for_a_mute_server_and_only_its_own(sshd, endless_patience):
    ended = {name: threading.Event() for name in ("opener", "waiter", "patient")}
    with socket.create_server(("127.0.0.1", 0)) as mute, ThreadPoolExecutor(3) as threads:
        server = sshd.server(port=mute.getsockname()[1])
        runs = {}
        for name, event in ended.items():
            runs[name] = threads.submit(run, server, "true", interrupted=event.is_set)
            wait_for(lambda: sum(one.users for one in pool._shared.get(server, ())) == len(runs))
        with mute.accept()[0]:
            for name in ("waiter", "opener"):
                ended[name].set()
                assert "not started" in str(runs[name].exception(60))
        with mute.accept()[0]:
            assert not runs["patient"].done()
            ended["patient"].set()
            assert "not started" in str(runs["patient"].exception(60))


def test_an_interruption_ends_the_wait_on_a_kept_connection_that_fell_silent(
    sshd, tmp_path, endless_patience
):
    with Relay(sshd.port) as relay:
        server = sshd.server(port=relay.port)
        run(server, "true")
        relay.stall()
        with pytest.raises(Failure, match="not started"):
            run(server, "touch $1", tmp_path / "ran", interrupted=lambda: True)
        relay.mend()
        assert run(server, "[ ! -e $1 ]", tmp_path / "ran") == 0


@pytest.mark.parametrize("shell", ["dash", "bash", "busybox"])
def test_a_leased_command_lives_on_beats_and_is_ended_without_them(
    sshd_with_shell, tmp_path, short_lease, shell
):
    sshd = sshd_with_shell(shell)
    leased, plain, go = (tmp_path / name for name in ("leased", "plain", "go"))
    # It outlives its lease first. Its own exit code, after TERM, must not count as a success.
    outlives = "trap 'exit 0' TERM; sleep 1.6; echo $$ >$1; sleep 300 & wait"
    waits = "echo $$ >$1; until [ -e $2 ]; do sleep 0.2; done; exit 3"
    with Relay(sshd.port) as relay, ThreadPoolExecutor(2) as threads:
        server = sshd.server(port=relay.port)
        repeatable = threads.submit(run, server, outlives, leased, leased=True)
        other = threads.submit(run, server, waits, plain, go)
        try:
            wait_for(lambda: pids_in(leased) and pids_in(plain))
            relay.stall()
            wait_for(lambda: not is_alive(*pids_in(leased)))
        finally:
            go.touch()
            relay.mend()
        with pytest.raises(ConnectionLost, match="stopped hearing from the worker"):
            repeatable.result()
        assert other.result() == 3


@pytest.mark.parametrize("shell", ["dash", "bash", "busybox"])
def test_the_lease_ends_with_the_command_and_spares_its_background_child(
    sshd_with_shell, tmp_path, short_lease, shell
):
    text = "(sleep 1.6; touch $1) >/dev/null 2>&1 & exit 4"
    assert run(sshd_with_shell(shell).server(), text, tmp_path / "lived", leased=True) == 4
    wait_for((tmp_path / "lived").exists)


def test_an_attached_repeatable_command_is_gone_before_its_rerun_is_due(
    engine, clock, sshd, tmp_path, short_lease
):
    pids = tmp_path / "pids"
    task = {"name": "load", "command": f"echo $$ >>{pids}; sleep 300", "repeatable": True}

    def fall_silent_until_it_is_gone():
        try:
            (pid,) = wait_for(lambda: pids_in(pids))
            relay.stall()
            wait_for(lambda: not is_alive(pid))
        finally:
            relay.cut()

    with Relay(sshd.port) as relay, ThreadPoolExecutor(1) as thread:
        apply(task | {"server": "box"}, servers=[sshd.definition(port=relay.port, detach=False)])
        controls.launch(Task.objects.get(), "admin")
        silence = thread.submit(fall_silent_until_it_is_gone)
        engine.run_all()
        silence.result()
    assert Execution.objects.get().attempts.get(number=1).status == "lost"
    clock.advance(seconds=script.GONE_AFTER_SECONDS - 1)
    assert not engine.claim()
    clock.advance(seconds=1)
    assert engine.claim()


def test_a_timeout_holds_against_a_mute_server(engine, sshd, endless_patience):
    with Dripping() as mute:
        task = {"name": "load", "command": "true", "server": "box", "timeout": "1s"}
        apply(task, servers=[sshd.definition(port=mute.port)])
        controls.launch(Task.objects.get(), "admin")
        engine.run_all()
    assert Execution.objects.get().status == "timeout"
