"""A home's maintains, run for real in their child processes."""

from textwrap import dedent

import pytest

from dueline import Context, Failure, Outcome

HEADER = "import os, subprocess, sys, time\nfrom dueline import Context, maintain\n"


class Maintains:
    def __init__(self, folder):
        self.folder = folder
        self.context = None

    def write(self, code, file="jobs.py"):
        (self.folder / file).write_text(HEADER + dedent(code))

    def sql(self, sql, name="query"):
        from tasks.models import SqlMaintain

        SqlMaintain.objects.update_or_create(name=name, defaults={"sql": sql})

    def run(self, name="query", parameters=None, **fields):
        """The outcome, with a Failure as the `error` that the engine makes of it."""
        from tasks.actions.maintain import MaintainAction

        self.context = Context(parameters=parameters or {}, **{"project": "default"} | fields)
        try:
            return MaintainAction().run({"name": name}, self.context)
        except Failure as failure:
            return Outcome("error", str(failure))

    @property
    def output(self):
        return self.context.output.text()


@pytest.fixture
def maintains(db, settings, tmp_path_factory):
    from tasks.actions.maintains import pool

    # One home for all, so that tests which write no file share their child processes.
    settings.DUELINE_HOME = tmp_path_factory.getbasetemp() / "home-of-maintains"
    folder = settings.DUELINE_HOME / "maintains"
    folder.mkdir(parents=True, exist_ok=True)
    yield Maintains(folder)
    if files := list(folder.glob("*.py")):
        pool.close()
    for file in files:
        file.unlink()
