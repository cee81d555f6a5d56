"""A home's maintains, run for real in their child processes."""

import uuid
from textwrap import dedent

import pytest

from dueline import Context, Failure, Outcome
from tasks.runtime.keeper.local import LocalHost

HEADER = "import os, subprocess, sys, time\nfrom dueline import Context, maintain\n"


class Maintains:
    def __init__(self, folder, keeper):
        self.folder, self.keeper = folder, keeper
        self.context = None

    def write(self, code, file="jobs.py"):
        (self.folder / file).write_text(HEADER + dedent(code))

    def sql(self, sql, name="query"):
        from tasks.models import SqlMaintain

        SqlMaintain.objects.update_or_create(name=name, defaults={"sql": sql})

    def run(self, name="query", parameters=None, **fields):
        """The outcome, with a Failure as the `error` that the engine makes of it."""
        from tasks.actions.maintain import MaintainAction

        with self.keeper.guard(uuid.uuid4().hex, False) as guard:
            fields = {"project": "default", "host": LocalHost(guard), "guard": guard} | fields
            self.context = Context(parameters=parameters or {}, **fields)
            try:
                return MaintainAction().run({"name": name}, self.context)
            except Failure as failure:
                return Outcome("error", str(failure))

    @property
    def output(self):
        return self.context.output.text()


@pytest.fixture
def maintains(db, settings, tmp_path_factory, shared_keeper):
    # One home for all, so that tests which write no file share their child processes.
    settings.DUELINE_HOME = tmp_path_factory.getbasetemp() / "home-of-maintains"
    folder = settings.DUELINE_HOME / "maintains"
    folder.mkdir(parents=True, exist_ok=True)
    yield Maintains(folder, shared_keeper)
    for file in folder.glob("*.py"):
        file.unlink()
