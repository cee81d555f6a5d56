"""What every host promises, on this one and over SSH under three shells, detached or not."""

import os
import signal
import time

import psutil
import pytest

from dueline import Command, Failure
from tests.support.hosts import EVERY_HOST, is_alive, pids_in
from tests.support.parts import wait_for

pytestmark = pytest.mark.parametrize("host_context", EVERY_HOST, indirect=True)


def shell(context, text, *arguments, **options):
    return context.run(Command(["/bin/sh", "-c", text, "sh", *map(str, arguments)], **options))


def test_the_streams_are_told_apart_and_the_exit_code_comes_back(host_context):
    assert shell(host_context, "printf out; printf err >&2; exit 3") == 3
    assert host_context.output.text("stdout") == "out"
    assert host_context.output.text("stderr") == "err"


def test_a_signal_is_reported_as_a_shell_would(host_context):
    assert shell(host_context, "kill -KILL $$") == 137
    assert host_context.output.text() == ""


def test_a_command_may_signal_its_own_group(host_context):
    assert shell(host_context, "trap '' TERM; kill 0; echo on; exit 4") == 4
    assert host_context.output.text() == "on\n"


def test_a_command_starts_with_no_signal_ignored(host_context):
    for name in ("INT", "TERM", "PIPE", "HUP", "USR1"):
        if signal.getsignal(signal.Signals[f"SIG{name}"]) != signal.SIG_IGN or name == "PIPE":
            assert shell(host_context, f"kill -{name} $$") == 128 + signal.Signals[f"SIG{name}"]


def test_values_arrive_unchanged_each_as_one(host_context, tmp_path):
    values = ["two words", "it's", "*", "$HOME", "a\nb\n", "", "\\n `id` {x} %s", "ñ€", "-n"]
    directory = tmp_path / "a 'dir' $x"
    directory.mkdir()
    environment = {f"v{index}": value for index, value in enumerate(values)}
    text = "printf '[%s]' " + " ".join(f'"${name}"' for name in environment) + ' "$@" "$PWD"'
    shell(host_context, text, *values, environment=environment, directory=str(directory))
    expected = [*values, *values, directory]
    assert host_context.output.text() == "".join(f"[{value}]" for value in expected)


def test_the_text_reaches_the_shell_unchanged(host_context):
    shell(host_context, """printf 'x:two words\\n' | awk -F":" '{print $1}'""")
    assert host_context.output.text() == "x\n"


def test_standard_input_is_the_given_text_or_empty(host_context):
    text = "it's $HOME\\n\n" * 11_000 + "no newline"
    assert shell(host_context, "cat") == 0
    assert shell(host_context, "true", stdin=text) == 0
    assert shell(host_context, "cat", stdin=text) == 0
    assert host_context.output.text() == text


def test_characters_stay_whole_and_bad_bytes_are_replaced(host_context):
    assert shell(host_context, r"yes € | head -n 100000 | tr -d '\n'; printf '\377\376\036'") == 0
    assert host_context.output.text() == "€" * 100_000 + "\ufffd\ufffd\x1e"


def test_twenty_megabytes_on_each_stream_block_nothing(host_context):
    flood = "head -c 20000000 /dev/zero"
    assert shell(host_context, f"{flood} >&2; {flood}; exit 3") == 3
    assert [len(host_context.output.text(name)) for name in ("stdout", "stderr")] == [
        20_000_000
    ] * 2


def test_endless_output_arrives_in_bounded_pieces_and_can_be_interrupted(host_context):
    class Sizes(list):
        def write(self, data, stream):
            self.append(len(data))

    host_context.output = sizes = Sizes()
    host_context.interrupted = lambda: sum(sizes) > 5_000_000
    assert shell(host_context, "yes") == 143
    assert max(sizes) <= 1 << 20


def test_an_interruption_ends_every_process_even_those_that_ignore_term(
    host_context, tmp_path, monkeypatch
):
    for module in ("servers.processes", "servers.ssh.script"):
        monkeypatch.setattr(f"{module}.GRACE_SECONDS", 0.5)
    pids = tmp_path / "pids"
    host_context.interrupted = lambda: len(pids_in(pids)) == 5
    text = """trap '' TERM; echo $$ >>$1
        sleep 300 & echo $! >>$1
        env -i sleep 300 & echo $! >>$1
        (setsid sleep 300 & echo $! >>$1)
        sleep 300 & echo $! >>$1; wait"""
    started = time.monotonic()
    assert shell(host_context, text, pids) == 137
    assert time.monotonic() - started >= 0.5
    wait_for(lambda: not any(map(is_alive, pids_in(pids))))


def test_term_comes_first_and_once_and_its_handler_is_heard(host_context):
    host_context.interrupted = lambda: "ready" in host_context.output.text()
    text = """exec 2>/dev/null; trap 'echo term; sleep 0.5; head -c 200000 /dev/zero; exit 7' TERM
        sleep 300 & echo ready; wait"""
    assert shell(host_context, text) == 7
    assert host_context.output.text() == "ready\nterm\n" + "\0" * 200_000


def test_a_background_child_is_left_alone_and_may_go_on_printing(host_context, tmp_path):
    text = """(while [ ! -e go ]; do sleep 0.1; done
        for i in 1 2 3; do head -c 300000 /dev/zero && echo more >&2 || exit; sleep 0.1; done
        touch survived) & echo parent; exit 5"""
    try:
        assert shell(host_context, text, directory=str(tmp_path)) == 5
    finally:
        (tmp_path / "go").touch()
    assert host_context.output.text() == "parent\n"
    wait_for((tmp_path / "survived").exists)


def test_no_value_shows_in_ps(host_context, tmp_path):
    secret, pids, seen = os.urandom(8).hex(), tmp_path / "pids", []

    def look():
        if pids_in(pids) and not seen:
            seen.extend(" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
        return bool(seen)

    host_context.interrupted = look
    options = {"environment": {"password": secret}, "stdin": secret * 10_000}
    shell(host_context, "echo $$ >$1; sleep 300", pids, **options)
    assert any(str(pids) in line for line in seen)
    assert not any(secret in line for line in seen)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            Command(["true"], directory="/no/such place"),
            "Cannot enter the directory /no/such place",
        ),
        (Command(["no-such-shell"]), "Cannot start no-such-shell"),
        (Command(["true"], {"name": "a\0b"}), "null byte"),
    ],
)
def test_what_cannot_start_is_a_failure_that_names_the_cause(host_context, command, message):
    with pytest.raises(Failure, match=message):
        host_context.run(command)


def test_a_tilde_is_the_home_directory(host_context):
    assert shell(host_context, '[ "$(pwd -P)" = "$(cd && pwd -P)" ]', directory="~") == 0


def test_nothing_starts_once_the_attempt_is_interrupted(host_context, tmp_path):
    host_context.interrupted = lambda: True
    with pytest.raises(Failure, match="not started"):
        shell(host_context, "touch $1", tmp_path / "ran")
    assert not (tmp_path / "ran").exists()
