"""Detached commands, on a real sshd behind a relay that cuts and stalls."""

import os
import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from dueline import Command, ConnectionLost, Failure
from dueline.host import OutputFile
from dueline.output import MemoryOutput
from servers import network
from servers.ssh import SshHost, connection, detached_script, forgetting, work
from servers.ssh.session import Session
from servers.ssh.work import RemoteWork
from servers.work import LetGo, NeverStarted, Terms
from tasks.runtime.capture import Capture
from tests.support.hosts import is_alive, pids_in
from tests.support.parts import wait_for
from tests.support.relay import Relay
from tests.support.sshd import Sshd

EVERY_SHELL = pytest.mark.parametrize("box", ["dash", "bash", "busybox"], indirect=True)
WAIT = "until [ -e go ]; do sleep 0.05; done"
DAY = 86_400


class Box:
    """A server behind a relay, and one token's work on it."""

    def __init__(self, sshd, relay, threads, directory):
        self.sshd, self.relay, self.directory, self._threads = sshd, relay, directory, threads
        self.server = sshd.server(port=relay.port)
        self.token = uuid.uuid4().hex
        self.base = sshd.home / ".dueline-runs" / "v1"
        self.folder = self.base / detached_script.RunFolder(self.token).name
        self.marker = self.folder.with_suffix(".marker")
        self.output, self.is_stopped, self.works, self.fallbacks = MemoryOutput(), False, [], []

    def work(self, server=None, age=0.0, **terms):
        terms = Terms(self.token, **terms)
        self.works.append(RemoteWork(server or self.server, terms, age, self.fallbacks.append))
        return self.works[-1]

    def start(self, text, work=None, **options):
        """The command notes its process id in `pids` first."""
        argv = ["sh", "-c", f"echo $$ >>pids; {text}"]
        command = Command(argv, directory=str(self.directory), **options)
        run = (work or self.work()).run
        return self._threads.submit(run, command, self.output, lambda: self.is_stopped)

    def start_and_leave(self, text, **terms):
        running = self.start(text, self.work(**terms))
        self.wait_for_start()
        self.works[-1].let_go()
        assert isinstance(running.exception(60), LetGo)

    def adopt(self, output=None, file=None, **options):
        """As another worker would, which does not go through the relay."""
        adopter = self.work(self.sshd.server(), **options)
        return adopter.attach(output or MemoryOutput(), lambda: self.is_stopped, file)

    def wait_for_start(self):
        return wait_for(lambda: self.pids)[0]

    def go(self):
        (self.directory / "go").touch()

    @property
    def pids(self):
        return pids_in(self.directory / "pids")

    def processes(self):
        """All that works in the command's directory or folder, the shells around it included."""
        places = (str(self.directory), str(self.folder))
        found = psutil.process_iter(["cwd", "cmdline"])
        return [p for p in found if (p.info["cwd"] or "").startswith(places)]


@pytest.fixture
def make_box(tmp_path, monkeypatch):
    monkeypatch.setattr(work, "MAX_RECONNECT_SECONDS", 0.1)
    monkeypatch.setattr(forgetting, "GATHER_SECONDS", 0.01)
    boxes = []

    def make(sshd):
        (directory := tmp_path / "work").mkdir()
        boxes.append(Box(sshd, Relay(sshd.port), threads, directory))
        return boxes[-1]

    with ThreadPoolExecutor(3) as threads:
        yield make
        for box in boxes:
            for each in box.works:
                each.let_go()
            box.relay.__exit__()
            for process in box.processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.fixture
def box(request, make_box, sshd_with_shell):
    return make_box(sshd_with_shell(getattr(request, "param", "dash")))


@pytest.fixture
def small_segments(monkeypatch):
    for module in ("detached_script", "following"):
        monkeypatch.setattr(f"servers.ssh.{module}.SEGMENT_BYTES", 1000)
    monkeypatch.setattr(detached_script, "MAX_UNSTORED_BYTES", 2000)


def at_sending(monkeypatch, is_it, before=bool, after=bool):
    """Run `before` and `after` around the first message to a server for which `is_it` holds."""
    send = Session.send

    def sending(session, data):
        if not is_it(data):
            return send(session, data)
        monkeypatch.setattr(Session, "send", send)
        before()
        is_sent = send(session, data)
        after()
        return is_sent

    monkeypatch.setattr(Session, "send", sending)


def is_go(data):
    return data == b"go\n"


def uptime():
    return float(Path("/proc/uptime").read_text().split()[0])


def lines(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


@EVERY_SHELL
def test_a_command_outlives_a_cut_and_leaves_only_its_marker(box):
    text = f'echo one; echo eins >&2; {WAIT}; echo two; echo zwei >&2; echo a=1 >"$DUELINE_OUTPUT"'
    running = box.start(
        f"{text}; exit 3", box.work(seconds_left=300), output_file=(file := OutputFile())
    )
    wait_for(lambda: len(box.output.text()) == 9)
    box.relay.cut()
    wait_for(lambda: box.works[0].out_of_touch)
    box.go()
    wait_for(lambda: not is_alive(*box.pids))
    box.relay.mend()
    assert running.result(60) == 3
    assert (box.output.text("stdout"), box.output.text("stderr")) == ("one\ntwo\n", "eins\nzwei\n")
    assert (file, box.works[0].out_of_touch, len(box.pids)) == (OutputFile(b"a=1\n"), "", 1)
    assert box.works[0].ending.interruption is None
    box.works[0].forget()
    wait_for(lambda: list(box.base.glob(f"{box.folder.name}*")) == [box.marker])
    wait_for(lambda: not box.processes())


def test_a_silent_network_holds_up_neither_the_command_nor_its_output(box, monkeypatch):
    monkeypatch.setattr(connection, "KEEPALIVE_SECONDS", 0.1)
    running = box.start(f"{WAIT}; seq 900000; touch done")
    box.wait_for_start()
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.3)
    box.relay.stall()
    box.go()
    wait_for(lambda: (box.directory / "done").exists() and box.works[0].out_of_touch)
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 45)
    box.relay.mend()
    assert running.result(60) == 0
    assert box.output.text() == lines(900_000)


@EVERY_SHELL
def test_output_has_no_gap_and_no_repeat_over_many_cuts(box, small_segments):
    class Cutting(MemoryOutput):
        size = cuts = 0

        def write(self, data, stream):
            super().write(data, stream)
            self.size += len(data)
            if self.size > (self.cuts + 1) * 900_000:
                self.cuts += 1
                box.relay.cut()
                box.relay.mend()

    box.output = Cutting()
    assert box.start("seq 300000 >&2 & seq 400000; wait").result(60) == 0
    assert box.output.cuts == 5
    assert box.output.text("stdout") == lines(400_000)
    assert box.output.text("stderr") == lines(300_000)


@EVERY_SHELL
def test_the_folder_is_private_and_bounded_and_holds_no_value(box, small_segments):
    secret = os.urandom(8).hex()
    options = {"environment": {"password": secret}, "stdin": secret * 10_000}
    running = box.start(f"{WAIT}; seq 500000; touch done # {secret}", **options)
    box.wait_for_start()
    box.relay.cut()
    box.go()
    wait_for(lambda: ["sleep", "0.2"] in [p.info["cmdline"] for p in box.processes()])
    files = [path for path in box.sshd.home.rglob("*") if path.is_file()]
    assert not any(secret.encode() in path.read_bytes() for path in files)
    assert len(list(box.folder.glob("out.*"))) == 2
    assert not (box.directory / "done").exists()
    assert {path.stat().st_mode & 0o777 for path in (box.folder, box.base)} == {0o700}
    box.relay.mend()
    assert running.result(60) == 0
    assert box.output.text() == lines(500_000)


@EVERY_SHELL
def test_an_adopter_finds_what_ended_unwatched_as_it_ended_and_when(box):
    box.start_and_leave(f"{WAIT}; echo late; exit 6", seconds_left=300)
    box.go()
    wait_for((box.folder / "is.exit.6").exists)
    os.utime(box.folder / "ended", (then := box.folder.stat().st_mtime - 5000, then))
    box.is_stopped = True
    assert box.adopt(output := MemoryOutput(), seconds_left=-100) == 6
    assert (output.text(), box.works[-1].ending.interruption) == ("late\n", None)
    assert box.works[-1].ending.at == pytest.approx(time.time() - 5000, abs=100)


@EVERY_SHELL
def test_each_adopter_gets_the_whole_output_though_a_background_child_holds_a_stream(box):
    box.start_and_leave(f"sleep 300 2>&- & {WAIT}; seq 50000; echo last >&2; exit 2")
    box.go()
    for _ in range(2):
        assert box.adopt(output := MemoryOutput()) == 2
        assert (output.text("stdout"), output.text("stderr")) == (lines(50_000), "last\n")


def test_an_adopter_takes_over_from_a_worker_that_froze(box):
    frozen = box.start(f"echo one; {WAIT}; echo two; until [ -e on ]; do sleep 0.05; done")
    wait_for(box.output.text)
    box.relay.stall()

    class Going(MemoryOutput):
        def write(self, data, stream):
            super().write(data, stream)
            (box.directory / ("on" if "two" in self.text() else "go")).touch()

    assert box.adopt(output := Going()) == 0
    box.relay.mend()
    assert frozen.result(60) == 0
    assert output.text() == box.output.text() == "one\ntwo\n"


@EVERY_SHELL
def test_the_server_enforces_the_timeout_by_itself(box):
    box.start_and_leave("trap 'echo term; exit 0' TERM; sleep 300 & wait", seconds_left=1)
    wait_for(lambda: not box.processes())
    assert box.adopt(output := MemoryOutput()) == 0
    assert (output.text(), box.works[-1].ending.interruption) == ("term\n", "timeout")


@EVERY_SHELL
def test_a_stop_is_delivered_when_the_server_is_back(box):
    running = box.start("sleep 300")
    pid = box.wait_for_start()
    box.relay.cut()
    box.is_stopped = True
    wait_for(lambda: box.works[0].out_of_touch)
    assert is_alive(pid)
    box.relay.mend()
    assert running.result(60) == 143
    assert (box.works[0].ending.interruption, is_alive(pid)) == ("stopped", False)
    wait_for(lambda: not box.processes())


def test_a_server_that_stays_out_of_reach_is_lost_only_once_it_has_ended_the_command(
    box, monkeypatch
):
    running = box.start("sleep 300", box.work(seconds_left=1, repeatable=True))
    pid = box.wait_for_start()
    box.relay.cut()
    monkeypatch.setattr(network, "ANSWER_SECONDS", 0.1)
    monkeypatch.setattr(work, "GRACE_SECONDS", 0.5)
    with pytest.raises(ConnectionLost, match="box stayed out of reach past its timeout"):
        running.result(60)
    assert not is_alive(pid)


def test_a_changed_login_is_used_for_the_next_try(box):
    box.start_and_leave(f"{WAIT}; exit 2")
    box.go()
    answers = [box.server, Failure("The server box is inactive.")]

    def current_server():
        if isinstance(answer := answers.pop(), Failure):
            raise answer
        return answer

    stale = replace(box.server, user="nobody-at-all")
    answers.append(stale)
    adopter = RemoteWork(stale, Terms(box.token), current_server=current_server)
    assert adopter.attach(MemoryOutput(), bool, None) == 2


@EVERY_SHELL
@pytest.mark.parametrize("stage", ["script", "go"])
def test_a_cut_before_the_start_has_arrived_starts_nothing(box, monkeypatch, stage):
    # As for a server's first command, nothing has been there for long.
    (box.base / "since").unlink(missing_ok=True)

    def cut():
        box.relay.cut()
        box.relay.mend()

    at_sending(monkeypatch, is_go if stage == "go" else bool, before=cut)
    with pytest.raises(NeverStarted):
        box.start("true", box.work(seconds_left=300)).result(60)
    wait_for(lambda: not box.processes() and not box.folder.exists())
    assert not box.pids


@EVERY_SHELL
def test_a_cut_just_after_the_start_does_not_start_it_again(box, monkeypatch):
    def cut():
        wait_for(box.marker.exists)
        box.relay.cut()
        box.relay.mend()

    at_sending(monkeypatch, is_go, after=cut)
    assert box.start("echo once").result(60) == 0
    assert (box.output.text(), len(box.pids)) == ("once\n", 1)


@EVERY_SHELL
@pytest.mark.parametrize("stage", ["script", "go"])
def test_a_start_that_comes_after_never_started_is_refused(box, monkeypatch, stage):
    box.sshd.backdate()

    def adopt():
        with pytest.raises(NeverStarted):
            box.adopt()

    at_sending(monkeypatch, is_go if stage == "go" else bool, before=adopt)
    with pytest.raises(NeverStarted):
        box.start("true").result(60)
    wait_for(lambda: not box.processes() and not box.folder.exists())
    assert not box.pids


def test_a_servers_first_command_is_known_not_to_have_started(make_box, tmp_path):
    def adopt(folder_since):
        adopter = RemoteWork(box.server, Terms(box.token), folder_since=folder_since)
        with pytest.raises(NeverStarted):
            adopter.attach(MemoryOutput(), bool, None)

    with Sshd(tmp_path / "new") as sshd:
        box = make_box(sshd)
        first = RemoteWork(box.server, Terms(box.token), before_detached=adopt)
        with pytest.raises(NeverStarted):
            box.start("true", first).result(60)
    assert not box.pids


def test_a_start_that_is_held_up_past_the_timeout_starts_nothing(box, monkeypatch):
    at_sending(monkeypatch, is_go, before=lambda: wait_for(lambda: not box.folder.exists()))
    box.sshd.backdate()
    with pytest.raises(NeverStarted):
        box.start("true", box.work(seconds_left=0.5)).result(60)
    assert not box.pids


def test_a_token_starts_once_even_after_its_folder_is_forgotten(box):
    assert [box.start("exit 4").result(60) for _ in range(2)] == [4, 4]
    box.works[0].forget()
    wait_for(lambda: not box.folder.exists())
    with pytest.raises(ConnectionLost, match="has lost the command's folder"):
        box.start("exit 4").result(60)
    assert len(box.pids) == 1


@pytest.mark.parametrize("doubt", ["all removed", "restarted", "marker tidied"])
def test_a_missing_marker_proves_nothing_if_it_could_have_been_lost(box, doubt, monkeypatch):
    box.sshd.backdate()
    if doubt == "all removed":
        (box.base / "since").unlink()
    if doubt == "marker tidied":
        monkeypatch.setattr("servers.ssh.inquest.MARKER_DAYS", 1 / DAY)
    age = uptime() + 60 if doubt == "restarted" else 5
    with pytest.raises(ConnectionLost, match="has restarted" if age > 5 else "has no trace"):
        box.adopt(age=age)


@EVERY_SHELL
@pytest.mark.parametrize("restarted", [True, False])
def test_a_server_that_went_down_is_lost_with_the_cause_and_the_output(box, restarted):
    box.start_and_leave("echo halfway; sleep 300")
    wait_for((box.folder / "out.0").read_text)
    os.killpg(os.getpgid(*box.pids), 9)
    wait_for(lambda: not box.processes())
    age = uptime() + 60 if restarted else 0
    with pytest.raises(ConnectionLost, match="box has restarted" if restarted else "was killed.$"):
        box.adopt(output := MemoryOutput(), age=age)
    assert output.text() == "halfway\n"


@EVERY_SHELL
def test_a_killed_shell_is_never_a_success_and_leaves_nothing(box, monkeypatch):
    monkeypatch.setattr("servers.ssh.script.GRACE_SECONDS", 0.1)
    with pytest.raises(ConnectionLost, match="The shell that watched the command on box was kill"):
        box.start("kill -KILL $PPID", box.work(seconds_left=300)).result(60)
    box.works[0].forget()
    wait_for(lambda: not box.folder.exists() and not box.processes())


def test_a_fault_of_the_workers_own_is_lost_and_forgetting_ends_the_command(box):
    box.output.write = lambda *_: 1 / 0
    with pytest.raises(ConnectionLost, match="could not be followed: ZeroDivisionError"):
        box.start("echo on; sleep 300").result(60)
    box.works[0].forget()
    wait_for(lambda: not is_alive(*box.pids))


def test_a_command_outlives_a_restart_of_sshd(make_box, tmp_path):
    with Sshd(tmp_path / "sshd") as sshd:
        box = make_box(sshd)
        running = box.start(f"{WAIT}; echo on")
        box.wait_for_start()
        sshd.stop()
        sshd.start()
        box.go()
        assert (running.result(60), box.output.text()) == (0, "on\n")


@EVERY_SHELL
def test_a_folder_removed_under_a_follower_costs_nothing(box):
    running = box.start(f"echo one; echo eins >&2; {WAIT}; echo two; exit 7")
    wait_for(lambda: len(box.output.text()) == 9)
    shutil.rmtree(box.folder, ignore_errors=True)
    box.go()
    assert (running.result(60), box.output.text("stdout")) == (7, "one\ntwo\n")


@pytest.mark.parametrize("repeatable", [False, True])
def test_a_folder_removed_unwatched_is_lost_and_a_repeatable_command_is_ended(box, repeatable):
    box.start_and_leave("exec sleep 300")
    shutil.rmtree(box.folder)
    then = "Its processes were ended" if repeatable else "It is still running"
    with pytest.raises(ConnectionLost, match=f"box has lost the command's folder.* {then}"):
        box.adopt(repeatable=repeatable)
    assert is_alive(*box.pids) != repeatable


def test_a_stop_reaches_a_command_whose_folder_was_removed(box):
    running = box.start("echo on; exec sleep 300")
    wait_for(box.output.text)
    shutil.rmtree(box.folder)
    box.is_stopped = True
    with pytest.raises(ConnectionLost, match="Its processes were ended"):
        running.result(60)
    assert not is_alive(*box.pids)


@pytest.mark.parametrize("shell", ["dash", "bash", "busybox"])
def test_a_disk_that_takes_no_more_costs_output_but_not_the_command(make_box, tmp_path, shell):
    limit = "ForceCommand ulimit -c 0; ulimit -f 100; exec sh -s"
    with Sshd(tmp_path / "sshd", limit, shell=shutil.which(shell)) as sshd:
        box = make_box(sshd)
        assert box.start("seq 200000 && echo fine >&2; exit 5").result(60) == 5
    assert lines(200_000).startswith(printed := box.output.text("stdout"))
    assert (0 < len(printed) <= 102_400, box.output.text("stderr")) == (True, "fine\n")
    assert "the disk of box was full" in box.works[0].output_problem


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [("setting", "box is set not to detach"), ("folder", "box could not make a folder")],
)
def test_a_command_that_cannot_be_detached_says_so_first_and_ends_with_its_connection(
    make_box, tmp_path, obstacle, reason
):
    with Sshd(tmp_path / "sshd") as sshd:
        box = make_box(sshd)
        (sshd.home / ".dueline-runs").touch()
        running = box.start(
            "sleep 300", box.work(replace(box.server, detach=obstacle != "setting"))
        )
        pid = box.wait_for_start()
        assert [text.startswith(reason) for text in box.fallbacks] == [True]
        box.relay.cut()
        assert isinstance(running.exception(60), ConnectionLost)
        wait_for(lambda: not is_alive(pid))


def test_tidying_removes_what_is_old_and_spares_what_runs(box):
    box.start_and_leave("sleep 300")
    ages = {
        "x recent/": 31,
        "new.marker": 1.9,
        "old.marker": 2.1,
        "refused.marker/": 29,
        "ancient.marker/": 31,
    }
    for name, days in (ages | {"recent/": 29, "abandoned/": 31, f"{box.folder.name}/": 99}).items():
        path = box.base / name
        path.mkdir(exist_ok=True) if name.endswith("/") else path.touch()
        os.utime(path, (then := box.marker.stat().st_mtime - days * DAY, then))
    before = set(box.base.iterdir())
    SshHost(box.server).run(detached_script.forget(["other"], tidy=True), MemoryOutput(), bool)
    removed = {path.name for path in before - set(box.base.iterdir())}
    assert removed == {"old.marker", "ancient.marker", "abandoned"}


def test_a_folder_is_forgotten_once_its_server_is_back(box, monkeypatch):
    monkeypatch.setattr(forgetting, "_RETRY_SECONDS", [0.05] * 1000)
    assert box.start("true").result(60) == 0
    box.relay.cut()
    box.works[0].forget()
    wait_for(lambda: box.server in forgetting._out_of_reach)
    box.relay.mend()
    wait_for(lambda: not box.folder.exists())


def test_an_inactive_server_is_contacted_neither_to_adopt_nor_to_forget(box, monkeypatch):
    monkeypatch.setattr(forgetting, "_RETRY_SECONDS", [0.05] * 1000)
    box.start_and_leave(f"{WAIT}; exit 2")
    box.go()
    refusals = [3]

    def current_server():
        if not refusals[0]:
            return box.server
        refusals[0] -= 1
        raise Failure("The server box is inactive.")

    adopter = RemoteWork(box.server, Terms(box.token), current_server=current_server)
    assert (adopter.attach(MemoryOutput(), bool, None), refusals) == (2, [0])
    refusals[0] = 3
    adopter.forget()
    wait_for(lambda: not box.folder.exists())
    assert refusals == [0]


@pytest.mark.parametrize("proof", ["it runs", "its output is stored"])
def test_work_that_is_known_to_have_begun_is_not_queued_again_without_its_marker(box, proof):
    box.sshd.backdate()
    box.start_and_leave(f"echo on; {WAIT}")
    capture = Capture(1, 1, [], stored=True, read_back=False)
    if proof != "it runs":
        capture.resume(3, {"offsets": {"stdout": 3}, "size": 3, "lengths": {}, "found": []})
        box.go()
        wait_for(lambda: not box.processes())
    shutil.rmtree(box.folder)
    box.marker.unlink()
    with pytest.raises(ConnectionLost, match="has no trace"):
        box.adopt(capture)


def test_an_adopter_learns_early_that_no_result_is_waiting(box):
    box.start_and_leave(WAIT)
    with ThreadPoolExecutor(1) as threads:
        adopting = threads.submit(box.adopt)
        try:
            wait_for(lambda: len(box.works) == 2 and box.works[1].will_take_long)
        finally:
            box.go()
        assert adopting.result(60) == 0
    assert (box.adopt(), box.works[2].will_take_long) == (0, False)


@pytest.mark.parametrize("shell", ["dash", "bash", "busybox"])
@pytest.mark.parametrize("prepared", ["a link", "another user's"])
def test_a_folder_that_is_not_the_logins_own_is_left_alone(make_box, tmp_path, shell, prepared):
    if prepared != "a link" and os.geteuid():
        pytest.skip("only root can give a folder away")
    with Sshd(tmp_path / "sshd", shell=shutil.which(shell)) as sshd:
        box = make_box(sshd)
        box.base.parent.mkdir()
        if prepared == "a link":
            (tmp_path / "data").mkdir()
            box.base.symlink_to(tmp_path / "data")
        else:
            box.base.mkdir()
            shutil.chown(box.base.parent, "nobody")
        (old := box.base / "old").mkdir()
        os.utime(old, (0, 0))
        assert (box.start("exit 3").result(60), len(box.fallbacks)) == (3, 1)
        with pytest.raises(ConnectionLost, match="is not the login's own"):
            box.adopt()
        SshHost(box.server).run(detached_script.forget(["old"], tidy=True), MemoryOutput(), bool)
        assert list(box.base.iterdir()) == [old]


def test_a_link_in_the_logins_own_home_moves_the_folders(make_box, tmp_path):
    with Sshd(tmp_path / "sshd") as sshd:
        box = make_box(sshd)
        (tmp_path / "disk" / "v1").mkdir(parents=True)
        box.base.parent.symlink_to(tmp_path / "disk")
        assert (box.start("exit 3").result(60), box.fallbacks) == (3, [])
        assert box.base.stat().st_mode & 0o777 == 0o700
