"""What starts each job, and where going by the business date differs from AutoSys.

AutoSys tests a job's latest status, however old, and starts a job without a time whenever its
condition comes true.
"""

from collections import defaultdict

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.jil.jobs import JilJob
from scheduler_site.definitions.importers.jil.timing import Timing
from scheduler_site.definitions.importers.jil.waits import Condition
from scheduler_site.definitions.parsing.shapes import quoted


def start_by_conditions(
    conditions: dict[JilJob, Condition], timings: dict[JilJob, Timing]
) -> dict[JilJob, Timing]:
    """Call it once the schedules and the waits are added. Returns when each workflow is due."""
    for jil, condition in conditions.items():
        if not jil.is_on_its_own or timings[jil].says_when:
            continue
        if condition.entries:
            jil.job.task["start_when_ready"] = True
        else:
            text = _("Nothing starts it, as it has no wait for a task. Give it one, or a schedule.")
            jil.job.warn(condition.place, text)
    clocks = _clocks(conditions, timings)
    for jil, condition in conditions.items():
        top = jil.outermost
        outside = [each for each in condition.awaited if each.outermost is not top]
        for other in outside:
            text = _difference(jil, timings[top], clocks.get(other.outermost))
            if text:
                jil.job.warn(condition.place, text % quoted(other.job.title))
        if outside:
            text = _(
                "It waits for runs of its own business date, where AutoSys takes the latest status "
                "however old. If the night passes midnight, set “day_starts”."
            )
            jil.job.remark(condition.place, text)
    return clocks


def _clocks(
    conditions: dict[JilJob, Condition], timings: dict[JilJob, Timing]
) -> dict[JilJob, Timing]:
    """Each workflow's own timing or, if it starts when ready, that of one which it follows."""
    followers = defaultdict(list)
    for jil, condition in conditions.items():
        for other in condition.awaited if jil.job.task.get("start_when_ready") else ():
            followers[other.outermost].append(jil)
    clocks = {jil: timings[jil] for jil in timings if "schedules" in jil.job.task}
    # The one that starts last holds its followers back longest, so it is handed on first.
    for first in sorted(clocks, key=lambda jil: clocks[jil].times[0], reverse=True):
        reached = [first]
        for jil in reached:
            for follower in (each for each in followers[jil] if each not in clocks):
                clocks[follower] = clocks[first]
                reached.append(follower)
    return clocks


def _difference(jil: JilJob, own: Timing, awaited: Timing | None) -> str:
    if awaited is None:
        return ""
    if jil.job.task.get("start_when_ready") and len(awaited.times) > 1:
        return _("It starts once a date, not after each run of %s. Make it a step of that task.")
    if not own.times:
        return ""
    if own.clock_zone != awaited.clock_zone:
        return _("It waits for the same date of %s, in another zone. Check that, or “day_starts”.")
    if own.times[0] < awaited.times[0]:
        return _(
            "It is due before %s, and waits for that where AutoSys took the run before. "
            "Set “day_starts”, or give the wait “date: previous”."
        )
    if not (set(own.weekdays) <= set(awaited.weekdays) and awaited.calendars <= own.calendars):
        return _(
            "It is skipped on dates on which %s is not due, where AutoSys took an earlier run. "
            "To run it then, give the wait “if_not_due: go”."
        )
    return ""
