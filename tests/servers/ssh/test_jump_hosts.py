"""Servers behind a jump host, on two real sshds."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from dueline import Command, Failure
from dueline.output import MemoryOutput
from servers import host_keys
from servers.folders import list_files
from servers.models import PinnedHostKey, Server
from servers.probe import check_connection
from servers.ssh import SshHost, close_connections, pool
from servers.ssh.work import RemoteWork
from servers.work import Terms
from tests.support.parts import free_port, wait_for
from tests.support.relay import Relay
from tests.support.sshd import Sshd
from tests.tasks.actions.transfer.conftest import End, transfer


@pytest.fixture(scope="module")
def bastion(tmp_path_factory):
    """It forwards, and opens no session, as a bastion should."""
    with Sshd(tmp_path_factory.mktemp("bastion"), "MaxSessions 0") as server:
        yield server


@pytest.fixture(autouse=True)
def _fresh_connections():
    close_connections()


def echo(server):
    output = MemoryOutput()
    assert SshHost(server).run(Command(["echo", "hello"]), output, bool) == 0
    return output.text()


def test_commands_and_folders_share_one_login_to_the_jump_host(sshd, bastion, tmp_path):
    via, before = bastion.server(name="bastion"), (bastion.logins, sshd.logins)
    servers = [sshd.server(name=name, via=via) for name in ("a", "b", "c")]
    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(echo, servers * 4)) == {"hello\n"}
    (tmp_path / "a.csv").write_text("1")
    assert len(list_files(servers[0], str(tmp_path), bool).files) == 1
    assert (bastion.logins, sshd.logins) == (before[0] + 1, before[1] + 3)


def test_a_tunnel_that_cannot_say_goodbye_still_frees_its_jump_host(sshd, bastion, monkeypatch):
    via = bastion.server(name="bastion")
    echo(server := sshd.server(via=via))
    (behind,), (jump,) = pool._shared[server], pool._shared[via]

    def fail(_message):
        raise EOFError

    with monkeypatch.context() as patch:
        patch.setattr(jump.connection._transport, "_send_user_message", fail)
        behind.connection.close()

    assert jump.users == 0


def test_a_transfer_goes_through_it(sshd, bastion, tmp_path):
    source = End(tmp_path, str(tmp_path))
    (folder := tmp_path / "in").mkdir()
    target = End(folder, str(folder), sshd.server(via=bastion.server(name="bastion")))
    source.put(large=(content := random.Random(0).randbytes(9_000_000)))
    assert transfer(source, target).outcome.status == "ok"
    (tmp_path / "large").unlink()
    assert transfer(target, source).outcome.status == "ok"
    assert source.files == {"large": content}


def test_a_chain_is_followed_and_closes_once_it_is_idle(sshd, bastion, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    monkeypatch.setattr("servers.ssh.connection.KEEPALIVE_SECONDS", 0.05)
    logins = bastion.logins
    inner = bastion.server(name="inner", via=bastion.server(name="outer"), via_id=1)
    assert echo(sshd.server(via=inner, via_id=2)) == "hello\n"
    assert bastion.logins == logins + 2
    wait_for(lambda: not pool._shared)


def test_each_failure_says_which_host_it_was(sshd, bastion, tmp_path):
    via, port = bastion.server(name="bastion"), free_port()
    unusable = "The jump host bastion of box cannot be used. "
    with Sshd(tmp_path, "AllowTcpForwarding no") as closed:
        cases = {
            sshd.server(via=replace(via, port=port)): f"{unusable}.*connection refused",
            sshd.server(via=replace(via, user="ghost")): f"{unusable}bastion refused the login",
            sshd.server(via=replace(via, host_key=sshd.host_key)): f"{unusable}The host key",
            sshd.server(
                via=via, port=port
            ): "^The jump host bastion did not connect to box.*listens",
            sshd.server(via=closed.server(name="closed")): "closed did not.*AllowTcpForwarding",
            sshd.server(via=via, host_key=via.host_key): f"^The host key of 127.0.0.1:{sshd.port}",
            sshd.server(via=via, user="ghost"): "^box refused the login",
        }
        for server, message in cases.items():
            for connect in (echo, check_connection):
                with pytest.raises(Failure, match=message):
                    connect(server)
        assert not any(shared.users for each in pool._shared.values() for shared in each)


def test_both_keys_are_pinned_apart_from_the_same_address_on_another_route(
    sshd, bastion, transactional_db
):
    jump = Server.objects.create(**bastion.definition("bastion"))
    box = Server.objects.create(**sshd.definition(), via=jump)
    PinnedHostKey.objects.create(host=box.host, port=box.port, key=bastion.host_key)
    assert "through bastion" in check_connection(box.as_data())
    pinned = [host_keys.fingerprint_of(each) for each in (jump, box)]
    assert pinned == [host_keys.fingerprint(each.host_key) for each in (bastion, sshd)]
    jump.name, jump.host = "renamed", "localhost"
    jump.save()
    assert host_keys.fingerprint_of(Server.objects.get(name="box")) == pinned[1]
    host_keys.forget(box.host, box.port, box.via_id)
    assert (host_keys.fingerprint_of(box), PinnedHostKey.objects.count()) == ("", 2)


def test_a_detached_command_outlives_the_connection_to_its_jump_host(sshd, bastion, tmp_path):
    text = "echo once >>runs; echo one; until [ -e go ]; do sleep 0.05; done; echo two"
    command, output = Command(["sh", "-c", text], directory=str(tmp_path)), MemoryOutput()
    with Relay(bastion.port) as relay, ThreadPoolExecutor(1) as thread:
        server = sshd.server(via=bastion.server(name="bastion", port=relay.port))
        work = RemoteWork(server, Terms(uuid.uuid4().hex, seconds_left=60))
        running = thread.submit(work.run, command, output, bool)
        wait_for(output.text)
        relay.cut()
        wait_for(lambda: "The jump host bastion of box" in work.out_of_touch)
        (tmp_path / "go").touch()
        relay.mend()
        assert running.result(60) == 0
    assert (output.text(), (tmp_path / "runs").read_text()) == ("one\ntwo\n", "once\n")
