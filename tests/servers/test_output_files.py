"""The file $DUELINE_OUTPUT, on this host and over SSH."""

from pathlib import Path

import pytest

from dueline import Command, Failure
from dueline.host import OutputFile
from servers.output_files import MAX_OUTPUT_FILE_BYTES
from servers.ssh import SshHost
from tests.support.hosts import EVERY_HOST
from tests.support.parts import wait_for

EVERYWHERE = pytest.mark.parametrize("host_context", EVERY_HOST, indirect=True)


def run(context, text, **environment):
    file = OutputFile()
    script = f'echo "$DUELINE_OUTPUT"; {text}'
    code = context.run(Command(["/bin/sh", "-c", script], environment, output_file=file))
    return code, file, Path(context.output.text("stdout").split("\n")[0])


@EVERYWHERE
def test_the_file_is_private_read_whole_and_removed(host_context):
    script = """ls -ld "${DUELINE_OUTPUT%/*}" "$DUELINE_OUTPUT" | cut -c 1-10 >&2
        printf 'a=\\377\\r\\n' >> "$DUELINE_OUTPUT"; exit 3"""
    code, file, path = run(host_context, script, TMPDIR="/nowhere")
    assert (code, file) == (3, OutputFile(b"a=\xff\r\n"))
    assert sorted(host_context.output.text("stderr").split()) == ["-rw-------", "drwx------"]
    folders = path.parents[1].glob
    wait_for(lambda: all(left.suffix == ".marker" for left in folders(f"{path.parent.name}*")))


def test_the_file_is_removed_after_a_stop_though_the_command_still_writes(host_context):
    host_context.interrupted = lambda: bool(host_context.output.text("stderr"))
    script = """trap 'echo a=2 >> "$DUELINE_OUTPUT"; exit 1' TERM
        echo ready >&2; while :; do sleep 0.1; done"""
    _code, _file, path = run(host_context, script)
    assert not list(path.parents[1].glob(f"{path.parent.name}*"))


@pytest.mark.parametrize("host_context", ["ssh"], indirect=True)
def test_the_server_itself_removes_the_file_of_a_command_that_it_ends(host_context, monkeypatch):
    monkeypatch.setattr(SshHost, "_take", lambda *_: None)
    host_context.interrupted = lambda: bool(host_context.output.text())
    _code, _file, path = run(host_context, "sleep 60")
    assert not list(path.parents[1].glob(f"{path.parent.name}*"))


def test_little_more_than_the_limit_is_read(host_context):
    _code, file, _path = run(host_context, 'head -c 9000000 /dev/zero > "$DUELINE_OUTPUT"')
    assert MAX_OUTPUT_FILE_BYTES < len(file.content) < MAX_OUTPUT_FILE_BYTES + 5000


@pytest.mark.parametrize("host_context", ["ssh"], indirect=True)
def test_a_server_that_goes_before_the_file_is_read_leaves_the_exit_code(host_context, monkeypatch):
    run_there = SshHost._run

    def answer_once(host, command, *others):
        code = run_there(host, command, *others)
        if command.output_file is None:
            raise Failure("Cannot reach box.")
        return code

    monkeypatch.setattr(SshHost, "_run", answer_once)
    assert run(host_context, "true")[:2] == (0, OutputFile(problem="Cannot reach box."))
