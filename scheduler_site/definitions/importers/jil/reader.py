"""The steps from statements to tasks, in their order."""

from collections.abc import Sequence
from dataclasses import replace

from django.conf import settings
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.checking import leave_out_refused
from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.frame.sources import Source
from scheduler_site.definitions.importers.jil.boxes import fill_boxes
from scheduler_site.definitions.importers.jil.calendars import Calendars
from scheduler_site.definitions.importers.jil.estate import Estate, read_estate
from scheduler_site.definitions.importers.jil.leftovers import note_leftovers
from scheduler_site.definitions.importers.jil.limits import hand_down_days, limit_start
from scheduler_site.definitions.importers.jil.machines import add_unused_machines, note_owners
from scheduler_site.definitions.importers.jil.options import add_options
from scheduler_site.definitions.importers.jil.resources import Pools
from scheduler_site.definitions.importers.jil.starts import start_by_conditions
from scheduler_site.definitions.importers.jil.statements import read_statements
from scheduler_site.definitions.importers.jil.timing import Timing, add_schedule, read_timing
from scheduler_site.definitions.importers.jil.variables import note_unused_globals
from scheduler_site.definitions.importers.jil.waits import add_waits
from scheduler_site.definitions.importers.jil.work import add_work

_USUAL_SIZE = 2000


def read(sources: Sequence[Source], imported: Imported) -> None:
    estate = read_estate(read_statements(sources), imported)
    for jil in estate.jobs.values():
        add_work(jil, estate)
    # Work that Dueline refuses is found now, so that its box and its waiters can do without it.
    leave_out_refused(imported, filter(_may_be_refused, imported.jobs))
    fill_boxes(estate)
    estate.jobs = {name: jil for name, jil in estate.jobs.items() if not jil.job.is_left_out}
    _add_starts(estate)
    note_owners(estate)
    add_unused_machines(estate)
    note_unused_globals(estate)
    pools = Pools(estate)
    for jil in estate.jobs.values():
        add_options(jil, imported)
        pools.add_uses(jil)
        note_leftovers(jil)


def _may_be_refused(job: Job) -> bool:
    """A file's path may be, and a command or parameters that are far larger than is usual."""
    return "waits_for" in job.task or len(str(job.task)) > _USUAL_SIZE


def _add_starts(estate: Estate) -> None:
    calendars, started_by_others = Calendars(estate), []
    timings = {jil: read_timing(jil, calendars) for jil in estate.jobs.values()}
    for jil, timing in timings.items():
        has_own_start = timing.says_when or "condition" not in jil.attributes
        if timing.given and jil.is_on_its_own and has_own_start:
            add_schedule(jil, timing, calendars)
        elif timing.given:
            started_by_others.append(jil)
    conditions = add_waits(estate)
    clocks = start_by_conditions(conditions, timings)
    for jil in started_by_others:
        outer = timings[jil.outermost] if jil.box else Timing()
        if clock := clocks.get(jil.outermost):
            outer = replace(outer, times=clock.times, zone=clock.zone)
        limit_start(jil, timings[jil], outer, calendars, estate.imported)
    hand_down_days(conditions)
    for jil in estate.jobs.values():
        attribute, is_held = jil.switch("auto_hold")
        if attribute and is_held:
            text = _("For auto_hold, give the task an “approval”.")
            jil.hold_back(attribute.place, text, estate.imported)
    calendars.add_unused()
    for jil, timing in timings.items():
        if "schedules" in jil.job.task and "timezone" not in timing.given:
            text = _("Jobs without a timezone run in %s. If AutoSys had another, set time_zone.")
            estate.imported.note(jil.job.place, text % settings.TIME_ZONE)
            break
