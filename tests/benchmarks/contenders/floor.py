"""The floor: a thread pool that sleeps until each due time. It stores nothing."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from operator import attrgetter

from tests.benchmarks.jobs import SLOTS, run


class Floor:
    def __init__(self, bench, stored=0):
        self.folder = bench.new_folder()
        self._jobs, self._chains = [], []
        self._pool = ThreadPoolExecutor(SLOTS)
        self._timer = threading.Thread(target=self._submit_when_due)
        self._is_over = threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self._timer.join()
        self._pool.shutdown(cancel_futures=True)
        shutil.rmtree(self.folder)

    def seconds_to_start(self, jobs):
        return 0.5

    def store(self, jobs):
        self._jobs = jobs

    def store_chains(self, chains):
        self._chains = chains

    def start(self):
        self._timer.start()

    def launch(self, number):
        began = time.time()
        self._pool.submit(lambda: [run(job.command) for job in self._chains[number]])
        return began

    def confirm(self, count):
        """It keeps no history."""

    def _submit_when_due(self):
        for due, jobs in groupby(self._jobs, attrgetter("due")):
            if self._is_over.wait(due - time.time()):
                return
            for job in jobs:
                self._pool.submit(run, job.command)
