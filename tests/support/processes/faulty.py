"""`dueline` that sends itself a signal at a chosen call, where no outside timing could hit it."""

import os
import signal
from pkgutil import resolve_name

import django


def signal_at(function, number, after):
    """`function` is such as `tasks.worker.slots:Slots.start`. Only its first call is hit."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "scheduler_site.settings"
    django.setup()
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
