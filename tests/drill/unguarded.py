"""`dueline` with one guard taken out, to show that the drill notices."""

import os
import sys

import django


def doubt_every_start():
    from tasks.runtime.keeper import spools

    spools.look = lambda *_: spools.Sighting("never started")


def adopt_nothing():
    from tasks.worker import orphans

    orphans.kind_of_work = lambda _: orphans.Kind.IN_WORKER


def forget_skips():
    from tasks.engine.lifecycle import merged_skips

    merged_skips.merge = lambda new, now: ([row for row in new if row.is_live or row.parent_id], [])


GUARDS = {
    "at-most-once": doubt_every_start,
    "adoption": adopt_nothing,
    "skip-records": forget_skips,
}

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "scheduler_site.settings"
    django.setup()
    GUARDS[sys.argv.pop(1)]()
    from scheduler_site.cli import main

    main()
