"""Dueline as shipped: output captured, history kept, durable commits."""

import os
import uuid

import psutil
import psycopg

from tests.benchmarks.contenders.installation import Installation
from tests.benchmarks.jobs import SLOTS
from tests.support.parts import wait_for
from tests.support.site import Site


class Dueline(Installation):
    settings, module = "scheduler_site.settings", "dueline_tasks"

    def migrate(self, site):
        site.command("migrate")

    def fill(self, inside, count):
        inside.call("dueline_stores:add_tasks", count)

    def add_history(self, each):
        """Give every task that many executions, which are copies of a real one."""
        self.start()
        self.call("launch_first")
        self.confirm(1)
        self.worker.end()
        self.inside.call("dueline_stores:add_history", each)
        os.sync()

    def seconds_to_start(self, jobs):
        return 3.5 + jobs / 900

    def start(self, slots=SLOTS):
        self.worker = self.site.worker("--slots", slots)

    def confirm(self, count):
        wait_for(lambda: self.call("successes") == count)

    @property
    def process(self):
        return psutil.Process(self.worker.pid)


class DuelineOnPostgreSQL(Dueline):
    def __init__(self, bench, server):
        super().__init__(bench)
        self._server = server

    def __enter__(self):
        _, template = self.bench.once(self._server, self._migrated)
        name = f"run_{uuid.uuid4().hex}"
        with psycopg.connect(self._server.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            connection.execute("CHECKPOINT")
        self.site.environment["DUELINE_DATABASE_URL"] = self._server.url(name)
        return super().__enter__()

    def _migrated(self):
        name = self._server.create_database()
        site = Site(self.bench.new_folder(), self._server.url(name))
        self.migrate(site)
        return site.home, name

    def _template(self, stored):
        home, _ = self.bench.once(self._server, self._migrated)
        return home
