"""Commands as another user, on a real sshd with a real sudo rule."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dueline import Command, Failure
from dueline.host import OutputFile
from dueline.output import MemoryOutput
from servers.ssh import SshHost, close_connections
from servers.ssh.work import RemoteWork
from servers.work import LetGo, Terms
from tests.support.hosts import SHELLS, Detaching
from tests.support.parts import wait_for

BOTH_WAYS = pytest.mark.parametrize("host", [SshHost, Detaching])
EVERY_SHELL = pytest.mark.parametrize("sudo_box", SHELLS, indirect=True)
#: One child leaves the process group, and one drops the mark in its environment.
CHILDREN = "setsid sleep 300 & env -i sleep 300 & sleep 300; wait"


def sleepers(box):
    return box.command_lines().count("sleep 300")


def as_allowed(box):
    return box.server(sudo_user=box.allowed)


@EVERY_SHELL
@BOTH_WAYS
def test_it_runs_in_the_home_of_that_user_with_its_values_input_and_outputs(sudo_box, host):
    text = 'id -un; pwd; cat; echo "$value" >/dev/stderr; echo rows=3 >>$DUELINE_OUTPUT; exit 4'
    file, output = OutputFile(), MemoryOutput()
    command = Command(["sh", "-c", text], {"value": "it's $x"}, stdin="in\n", output_file=file)
    assert host(as_allowed(sudo_box)).run(command, output, bool) == 4
    assert output.text("stdout") == f"{sudo_box.allowed}\n{sudo_box.allowed_home}\nin\n"
    assert output.text("stderr") == "it's $x\n"
    assert (file.content, file.problem) == (b"rows=3\n", "")


@EVERY_SHELL
@BOTH_WAYS
@pytest.mark.parametrize("user", ["allowed", "root"])
def test_no_value_is_on_a_command_line_and_a_stop_ends_every_process(sudo_box, host, user):
    secret, lines = uuid.uuid4().hex, []

    def stop_once_started():
        if not lines and sleepers(sudo_box) == 3:
            lines.extend(sudo_box.command_lines())
        return bool(lines)

    command = Command(["sh", "-c", CHILDREN], {"secret": secret})
    server = sudo_box.server(sudo_user=user)
    assert host(server).run(command, MemoryOutput(), stop_once_started) > 128
    wait_for(lambda: not sleepers(sudo_box))
    assert any(f"-u {user}" in line for line in lines)
    assert not any(secret in line for line in lines)


@EVERY_SHELL
def test_the_server_holds_it_to_its_timeout_and_another_worker_learns_of_that(sudo_box):
    token = uuid.uuid4().hex
    work = RemoteWork(as_allowed(sudo_box), Terms(token, seconds_left=3))
    command = Command(["sh", "-c", f"echo begun; {CHILDREN}"])
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work.run, command, MemoryOutput(), bool)
        wait_for(lambda: sleepers(sudo_box) == 3)
        work.let_go()
        assert isinstance(running.exception(60), LetGo)
    close_connections()
    wait_for(lambda: not sleepers(sudo_box))
    adopter, output = RemoteWork(as_allowed(sudo_box), Terms(token)), MemoryOutput()
    adopter.attach(output, bool, None)
    assert (adopter.ending.interruption, output.text("stdout")) == ("timeout", "begun\n")
    adopter.forget()
    wait_for(lambda: not list(sudo_box.allowed_home.glob(".dueline-runs/v1/*/out.0")))


def test_a_user_without_a_home_runs_attached_in_the_root_folder(sudo_box):
    reasons, output = [], MemoryOutput()
    server = sudo_box.server(sudo_user=sudo_box.homeless)
    work = RemoteWork(server, Terms(uuid.uuid4().hex), before_attached=reasons.append)
    assert work.run(Command(["sh", "-c", "id -un; pwd"]), output, bool) == 0
    assert output.text() == f"{sudo_box.homeless}\n/\n"
    assert "could not make a folder" in reasons[0]


@BOTH_WAYS
@pytest.mark.parametrize(("user", "words"), [("forbidden", "password"), ("ghost", "unknown user")])
def test_a_refusal_is_told_in_the_words_of_sudo_and_costs_no_second_login(
    sudo_box, host, user, words
):
    close_connections()
    user, logins = getattr(sudo_box, user, user), sudo_box.logins
    refusal = f"sudo refused to let {sudo_box.user} become {user} on box: .*{words}"
    for _ in range(2):
        with pytest.raises(Failure, match=refusal):
            host(sudo_box.server(sudo_user=user)).run(Command(["true"]), MemoryOutput(), bool)
    assert sudo_box.logins == logins + 1


def test_the_accounts_and_the_rule_are_not_the_hosts(sudo_box):
    assert str(sudo_box.folder) not in Path("/etc/passwd").read_text()
    assert str(sudo_box.folder) not in Path("/proc/self/mounts").read_text()
