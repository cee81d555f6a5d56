"""`dueline` that sends itself a signal at a chosen call, where no outside timing could hit it."""

import os
import signal
import threading
from pkgutil import resolve_name

import django


def signal_at(function, number, after):
    """`function` is such as `tasks.worker.slots:Slots.start`. Only its first call is hit."""
    _set_up()
    module, _, path = function.partition(":")
    holder, _, name = path.rpartition(".")
    holder = resolve_name(f"{module}:{holder}")
    original = getattr(holder, name)

    def hit(*arguments, **options):
        setattr(holder, name, original)
        answer = original(*arguments, **options) if after else None
        # To this very thread, which would otherwise run on for a moment.
        signal.raise_signal(number)
        return answer if after else original(*arguments, **options)

    setattr(holder, name, hit)
    resolve_name("scheduler_site.cli:main")()


def replace_file_check(script):
    """`file_exists` runs this script instead of its own."""
    _set_up()
    resolve_name("tasks.conditions.file_exists")._LOOK = script
    resolve_name("scheduler_site.cli:main")()


def hang_in_task(name):
    """An attempt of this task never returns from its start, whatever it is told."""
    _set_up()
    run_type = resolve_name("tasks.runtime.runner:Run")
    original = run_type.perform

    def perform(run, guard):
        if run.task.name == name:
            os.write(2, b"hanging\n")
            threading.Event().wait()
        return original(run, guard)

    run_type.perform = perform
    resolve_name("scheduler_site.cli:main")()


def _set_up():
    os.environ["DJANGO_SETTINGS_MODULE"] = "scheduler_site.settings"
    django.setup()
