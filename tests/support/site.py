"""Dueline as its users run it: a home of its own, and real processes."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import django
import psutil
import pytest
import yaml

from tests.support.parts import ON_POSTGRESQL, free_port, is_listening, wait_for
from tests.support.processes.console import Console
from tests.support.processes.starting import Fork, Process, can_fork_with

DUELINE = Path(sys.executable).with_name("dueline")
ADMIN_PASSWORD = "correct horse battery"


class Site:
    #: Whether `dueline` starts as a fork. Tests turn it on; what measures Dueline does not.
    forks = False

    def __init__(self, folder, database_url=None, echo=True, program=DUELINE):
        """`echo`: print what its processes logged when it closes."""
        self._echo = echo
        self.program = program
        self.folder = folder
        self.home = folder / "home"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("DUELINE_", "DJANGO_"))
        } | {"DUELINE_HOME": str(self.home), "DUELINE_ADMIN_PASSWORD": ADMIN_PASSWORD}
        if database_url:
            self.environment["DUELINE_DATABASE_URL"] = database_url
        self.processes = []
        self._console = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._console:
            self._console.close()
        for process in reversed(self.processes):
            process.end()
            if self._echo:
                print(process.args, process.output[-5000:], sep="\n")
        # Work outlives a worker that a test has killed.
        for keeper in self.keepers():
            with suppress(psutil.NoSuchProcess):
                for process in keeper.children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()

    def keepers(self):
        """The keeper processes of this home's workers, living or dead."""
        spools = set(map(str, self.home.absolute().glob("spool/*")))
        everyone = psutil.process_iter(["cmdline"]) if spools else ()
        return [each for each in everyone if spools.intersection(each.info["cmdline"] or ())]

    def adopt(self):
        """Let this process, which must not have set Django up yet, use the site's database."""
        os.environ.update(self.environment, DJANGO_SETTINGS_MODULE="scheduler_site.settings")
        django.setup()

    def command(self, *arguments, exit_code=0, stdin=None, **environment):
        """Run `dueline …` to its end. `exit_code=None` accepts any."""
        with tempfile.TemporaryDirectory() as folder:
            streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
            for stream, text in zip(streams, [stdin or "", "", ""], strict=True):
                stream.write_text(text)
            process = self._launch(self.program, arguments, environment, streams)
            try:
                code = process.wait(200)
            finally:
                process.kill()
            printed = [stream.read_text() for stream in streams[1:]]
        assert exit_code in (None, code), "".join(printed)
        return subprocess.CompletedProcess(process.args, code, *printed)

    def start(self, *arguments, program=None, target=None, **environment):
        """A `target` is called in a fork, in place of the program's `main`."""
        log = self.folder / f"process-{len(self.processes)}.log"
        log.write_text("")
        streams = [os.devnull, log, log]
        self.processes.append(
            self._launch(program or self.program, arguments, environment, streams, target)
        )
        return self.processes[-1]

    def _launch(self, program, arguments, environment, streams, target=None):
        environment, command = self.environment | environment, [program, *map(str, arguments)]
        if target or self._can_fork(program, environment):
            return Fork(command, environment, streams, target)
        return Process(command, environment, streams)

    def _can_fork(self, program, environment):
        return self.forks and program == DUELINE and can_fork_with(environment)

    def worker(self, *arguments, **environment):
        return self.start("worker", *arguments, **environment).wait_for("is ready")

    def serve(self, *arguments, **environment):
        """Start the web app, with a worker unless told otherwise, and return its address."""
        port = free_port()
        process = self.start("serve", "--port", port, *arguments, **environment)
        process.wait_for(f":{port}")
        wait_for(lambda: is_listening(port))
        return f"http://127.0.0.1:{port}"

    def apply(self, *tasks, **sections):
        path = self.folder / "definitions.yaml"
        path.write_text(yaml.safe_dump({"version": 1, "tasks": list(tasks), **sections}))
        return self.call("apply", path)

    def run(self, task, *arguments):
        return int(self.call("run", task, *arguments).stdout)

    def history(self, *task):
        # Tests poll this, and must leave the processors to what they are waiting for.
        time.sleep(0.1)
        return json.loads(self.call("history", *task, "--json", "--limit", 100_000).stdout)

    def execution(self, execution_id):
        return next(row for row in self.history() if row["id"] == execution_id)

    def ended(self, execution_id):
        """The execution's row of the history, once it has ended."""
        return wait_for(lambda: (row := self.execution(execution_id))["finished_at"] and row)

    def log(self, execution_id):
        done = self.call("log", execution_id)
        return done.stdout + done.stderr

    def call(self, *arguments):
        """As `command`, for one that must succeed, in a process that is kept for the next."""
        if not self._can_fork(self.program, self.environment):
            return self.command(*arguments)
        if self._console and self._console.environment != self.environment:
            self._console.close()
            self._console = None
        self._console = self._console or Console(self.environment, self.folder / "console.log")
        return self._console.call(arguments)


@pytest.fixture(scope="session", autouse=True)
def sites_fork():
    Site.forks = True


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    """A SQLite home to copy. The first of a run's test processes to ask makes it for all."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    template = Site(shared / "template")
    with (shared / "template.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.home.exists():
            template.command("migrate")
    return template.home


@pytest.fixture(scope="session")
def new_site(request, tmp_path_factory):
    """Makes sites. Each copies one migrated home and database, which saves it seconds."""
    if ON_POSTGRESQL:
        server = request.getfixturevalue("postgresql")
        database = server.create_database()
        template = Site(tmp_path_factory.mktemp("template"), server.url(database))
        template.command("migrate")
    home = template.home if ON_POSTGRESQL else request.getfixturevalue("migrated_home")

    def make():
        folder = tmp_path_factory.mktemp("site")
        shutil.copytree(home, folder / "home")
        return Site(folder, server.url(server.create_database(database)) if ON_POSTGRESQL else None)

    return make


@pytest.fixture
def site(new_site):
    with new_site() as site:
        yield site
