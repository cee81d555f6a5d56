"""Dueline as its users run it: a home of its own, and real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import django
import pytest
import yaml

from tests.support.parts import ON_POSTGRESQL, free_port, is_listening, wait_for

DUELINE = Path(sys.executable).with_name("dueline")
ADMIN_PASSWORD = "correct horse battery"


class Process(subprocess.Popen):
    def __init__(self, command, log, environment):
        self._log = log
        with log.open("w") as output:
            super().__init__(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, text):
        wait_for(lambda: text in self.output or self.poll() is not None)
        assert text in self.output
        return self

    def end(self):
        """The first signal drains, the second stops what runs."""
        self.send_signal(signal.SIGCONT)
        for send, patience in [(self.terminate, 2), (self.terminate, 20), (self.kill, 20)]:
            send()
            try:
                return self.wait(patience)
            except subprocess.TimeoutExpired:
                continue
        return None


class Site:
    def __init__(self, folder, database_url=None, echo=True):
        """`echo`: print what its processes logged when it closes."""
        self._echo = echo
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
        self._reader = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._reader:
            self._reader.communicate()
        for process in reversed(self.processes):
            process.end()
            if self._echo:
                print(process.args, process.output[-5000:], sep="\n")

    def adopt(self):
        """Let this process, which must not have set Django up yet, use the site's database."""
        os.environ.update(self.environment, DJANGO_SETTINGS_MODULE="scheduler_site.settings")
        django.setup()

    def command(self, *arguments, exit_code=0, stdin=None, **environment):
        """Run `dueline …` to its end. `exit_code=None` accepts any."""
        done = subprocess.run(
            [DUELINE, *map(str, arguments)],
            env=self.environment | environment,
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert exit_code in (None, done.returncode), done.stdout + done.stderr
        return done

    def start(self, *arguments, program=DUELINE, **environment):
        log = self.folder / f"process-{len(self.processes)}.log"
        command = [program, *map(str, arguments)]
        self.processes.append(Process(command, log, self.environment | environment))
        return self.processes[-1]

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
        return self.command("apply", path)

    def run(self, task, *arguments):
        return int(self.command("run", task, *arguments).stdout)

    def history(self, *task):
        return json.loads(self._read("history", *task, "--json", "--limit", 100_000))

    def execution(self, execution_id):
        return next(row for row in self.history() if row["id"] == execution_id)

    def ended(self, execution_id):
        """The execution's row of the history, once it has ended."""
        return wait_for(lambda: (row := self.execution(execution_id))["finished_at"] and row)

    def log(self, execution_id):
        return self._read("log", execution_id)

    def _read(self, *arguments):
        self._reader = self._reader or subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("reader.py")],
            env=self.environment | {"DJANGO_SETTINGS_MODULE": "scheduler_site.settings"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(json.dumps(list(map(str, arguments))), file=self._reader.stdin, flush=True)
        time.sleep(0.1)
        return json.loads(self._reader.stdout.readline())


@pytest.fixture(scope="session")
def new_site(request, tmp_path_factory):
    """Makes sites. On SQLite they copy one migrated home, which saves seconds each."""
    template = Site(tmp_path_factory.mktemp("template"))

    def make():
        folder = tmp_path_factory.mktemp("site")
        if ON_POSTGRESQL:
            server = request.getfixturevalue("postgresql")
            return Site(folder, server.url(server.create_database()))
        if not template.home.exists():
            template.command("migrate")
        shutil.copytree(template.home, folder / "home")
        return Site(folder)

    return make


@pytest.fixture
def site(new_site):
    with new_site() as site:
        yield site
