"""What the parts share: the sizes, a folder, stores that are built once, and taking turns."""

import sys
import tempfile
import time
import traceback
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import pytest

#: The support code gives up, and reports a missing program, in pytest's way.
FAILURES = (Exception, pytest.fail.Exception, pytest.skip.Exception)


def say(text):
    print(text, file=sys.stderr, flush=True)


class Bench:
    def __init__(self, folder, figures, runs, contenders):
        self.figures, self.size = figures, figures.size
        self.has_failed = False
        self._folder, self._runs, self._contenders = folder, runs, contenders
        self._built = {}

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self._folder))

    def once(self, key, build):
        if key not in self._built:
            self._built[key] = build()
        return self._built[key]

    def wants(self, contender):
        return contender in self._contenders

    @contextmanager
    def going_on_after_failure(self):
        try:
            yield
        except FAILURES:
            traceback.print_exc()
            self.has_failed = True

    def take_turns(self, **measures):
        """Each contender's measure returns figures by name.

        They take turns, so that a change in the machine's load falls on all alike.
        """
        series = defaultdict(list)
        for run in range(1, self._runs + 1):
            for contender in filter(self.wants, measures):
                with self.going_on_after_failure():
                    began = time.monotonic()
                    figures = measures[contender]()
                    told = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
                    say(f"  run {run}, {contender} ({time.monotonic() - began:.0f} s): {told}")
                    for name, value in figures.items():
                        series[name, contender].append(value)
        for (name, contender), values in series.items():
            self.figures.record(name, contender, values)
