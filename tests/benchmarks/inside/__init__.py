"""A warm process with one contender's Django set up. The modules here run only in such a one."""

import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pkgutil import resolve_name

import django
from django.db import connections


class Inside:
    def __init__(self, environment, module):
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._process.submit(_set_up, environment, module).result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._process:
            self._process.submit(_close).result()

    def call(self, function, *arguments):
        """`function` is "module:name"."""
        return self._process.submit(_call, function, arguments).result()


def _set_up(environment, module):
    os.environ.clear()
    os.environ.update(environment)
    django.setup()
    importlib.import_module(f"{__name__}.{module}")


def _call(function, arguments):
    return resolve_name(f"{__name__}.{function}")(*arguments)


def _close():
    """Which folds SQLite's log into the database."""
    connections.close_all()
