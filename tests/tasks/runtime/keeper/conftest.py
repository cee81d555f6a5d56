"""Keepers of one home, driven as a worker's slots drive them."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from dueline import Command
from dueline.host import OutputFile
from servers.work import Terms
from tasks.output import pieces_of
from tasks.runtime.capture import Capture
from tasks.runtime.keeper import spools
from tasks.runtime.keeper.client import AttemptGuard
from tasks.runtime.keeper.work import LocalWork
from tests.support.hosts import is_alive
from tests.support.parts import wait_for

#: Shell that waits until the test lets it go on.
PAUSE = "echo $$ >>pids; until [ -e go ]; do sleep 0.02; done"


class Attempt:
    def __init__(self, home, keeper, token=None, secrets=(), sought=(), **terms):
        self.home, self.keeper = home, keeper
        self.token = token or f"{keeper.spool.name}-{uuid.uuid4().hex}"
        self.claimed_at = time.time()
        self.capture = Capture(1, 1, secrets, stored=True, read_back=True)
        self.capture.watch_for(sought)
        self.guard = AttemptGuard(keeper, self.token, terms.get("repeatable", False))
        self.work = LocalWork(self.guard, Terms(self.token, secrets=secrets, **terms), "the memo")
        self.file, self.is_stopped, self.chunks = OutputFile(), False, []

    def start(self, text, has_file=False, **environment):
        file = self.file if has_file else None
        command = Command(["sh", "-c", text], environment, str(self.home.path), "", file)
        return self.in_thread(self.work.run, command, self.capture, lambda: self.is_stopped)

    def attach(self):
        return self.in_thread(self.work.attach, self.capture, lambda: self.is_stopped, self.file)

    def in_thread(self, *call):
        self.future = self.home.threads.submit(*call)
        return self

    def result(self):
        return self.future.result(60)

    def look(self):
        return spools.look(self.home.spools, self.token, self.claimed_at)

    def stored(self):
        """Take the output as the writer does, and give all that was taken."""
        while taken := self.capture.take(1_000_000):
            self.chunks += taken
        return "".join(piece.text for piece in pieces_of(self.chunks))

    def adopted(self, keeper=None, **terms):
        heir = Attempt(self.home, keeper or self.home.keeper(), self.token, **terms)
        heir.chunks = list(self.chunks)
        heir.capture.resume(self.chunks[-1].end if self.chunks else 0)
        return heir


class Home:
    def __init__(self, path):
        self.path, self.spools = path, spools.spools_folder(path)
        self.threads = ThreadPoolExecutor(250)
        self.keepers = []

    def keeper(self):
        self.keepers.append(spools.new_keeper(self.path))
        return self.keepers[-1]

    def attempt(self, keeper=None, **terms):
        return Attempt(self, keeper or self.keeper(), **terms)

    def paused(self, count=1):
        """Wait until so many commands have reached `PAUSE`, and give their process ids."""
        pids = self.path / "pids"
        wait_for(lambda: pids.exists() and len(pids.read_text().split()) >= count)
        return list(map(int, pids.read_text().split()))

    def go(self):
        (self.path / "go").touch()

    def leave(self, keeper):
        """What a keeper sees of a worker that is killed."""
        keeper.close(is_settled=False)

    def finish_unwatched(self, keeper):
        self.leave(keeper)
        self.go()
        wait_for(lambda: not is_alive(keeper.pid))

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.spools.rglob("*") if path.is_file())


@pytest.fixture
def home(tmp_path):
    # Far longer than the name of a socket may be.
    path = tmp_path / ("long " * 40).strip()
    path.mkdir()
    home = Home(path)
    yield home
    home.go()
    for keeper in home.keepers:
        with suppress(psutil.Error):
            psutil.Process(keeper.pid).resume()
        keeper.close()
    home.threads.shutdown()
    wait_for(lambda: not any(is_alive(keeper.pid) for keeper in home.keepers))
