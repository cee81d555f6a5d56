"""A contender that is a Django project: a home with a database, and processes of its own."""

import os
import shutil
from contextlib import ExitStack

from tests.benchmarks import jobs
from tests.benchmarks.bench import say
from tests.benchmarks.inside import Inside
from tests.support.site import Site


class Installation:
    #: Its settings module, and the module of `inside` that stores and launches its jobs.
    settings = module = ""

    def __init__(self, bench, stored=0):
        """`stored`: how many dormant jobs it has from the start."""
        self.bench, self.stored = bench, stored
        self.folder = bench.new_folder()
        self.site = Site(self.folder, echo=False)
        self._stack = ExitStack()

    def __enter__(self):
        shutil.copytree(self._template(self.stored), self.site.home)
        # Or the copy would be written to the disk in the middle of a measurement.
        os.sync()
        self._stack.callback(shutil.rmtree, self.folder)
        self._stack.enter_context(self.site)
        self.inside = self._stack.enter_context(self._inside(self.site))
        return self

    def __exit__(self, failure, *_):
        for process in self.site.processes if failure else ():
            say(f"{process.args}\n{process.output[-3000:]}")
        self._stack.close()

    def store(self, jobs):
        self.call("store", jobs)

    def store_chains(self, chains):
        self.call("store_chains", chains)

    def launch(self, number):
        """Launch a stored chain, and tell when the call began."""
        return self.call("launch", number)

    def confirm(self, count):
        """Fail unless its history has that many successes, if it promises a history."""

    def call(self, function, *arguments):
        return self.inside.call(f"{self.module}:{function}", *arguments)

    def migrate(self, site):
        raise NotImplementedError

    def fill(self, inside, count):
        inside.call(f"{self.module}:store", jobs.dormant(count))

    def _inside(self, site):
        return Inside(site.environment | {"DJANGO_SETTINGS_MODULE": self.settings}, self.module)

    def _template(self, stored):
        def build():
            site = Site(self.bench.new_folder())
            if not stored:
                self.migrate(site)
                return site.home
            shutil.copytree(self._template(0), site.home)
            with self._inside(site) as inside:
                self.fill(inside, stored)
            return site.home

        return self.bench.once((self.module, stored), build)
