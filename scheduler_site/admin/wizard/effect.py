"""Which coming runs an edit of the schedules adds, removes or moves."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import date, datetime

from calendars.business_days import BusinessDays
from calendars.timetable import DueTime

COMPARED_RUNS = 500
SHOWN_CHANGES = 6


@dataclass(frozen=True)
class ChangedRun:
    """A run that moves from `before` to `after`, or is added or removed if one is None."""

    before: datetime | None
    after: datetime | None

    @property
    def first(self) -> datetime:
        return min(at for at in (self.before, self.after) if at)


@dataclass(frozen=True)
class Effect:
    changes: list[ChangedRun]
    has_more: bool
    #: How far the comparison went, if runs follow beyond that.
    until: datetime | None


def effect_of(before: list[DueTime], after: list[DueTime], dates: BusinessDays) -> Effect:
    """Each list has the next COMPARED_RUNS runs, or all that are left."""
    until = min(
        (runs[-1].at for runs in (before, after) if len(runs) == COMPARED_RUNS), default=None
    )
    kept = {due.at for due in before} & {due.at for due in after}
    removed, added = ([due for due in runs if due.at not in kept] for runs in (before, after))

    def whole_day(due: DueTime) -> Hashable:
        """Group by day, except on the day where the lists end, whose runs are not all known."""
        day = dates.date_of(due.at)
        return due if until and day >= dates.date_of(until) else day

    changes = []
    for likeness in (lambda due: due.moved_from or due.at, whole_day):
        moves = _pairs(removed, added, likeness)
        changes += [ChangedRun(old.at, new.at) for old, new in moves.items()]
        targets = set(moves.values())
        removed = [due for due in removed if due not in moves]
        added = [due for due in added if due not in targets]
    changes += [ChangedRun(due.at, None) for due in removed] + [
        ChangedRun(None, due.at) for due in added
    ]
    known = sorted(
        (each for each in changes if not until or each.first <= until), key=lambda each: each.first
    )
    return Effect(known[:SHOWN_CHANGES], len(known) > SHOWN_CHANGES, until)


@dataclass(frozen=True)
class RedatedRun:
    at: datetime
    before: date
    after: date


def first_redated(
    before: list[DueTime], after: list[DueTime], old: BusinessDays, new: BusinessDays
) -> RedatedRun | None:
    """The first run that keeps its time, but gets another business date."""
    kept = sorted({due.at for due in before} & {due.at for due in after})
    runs = (RedatedRun(at, old.date_of(at), new.date_of(at)) for at in kept)
    return next((run for run in runs if run.before != run.after), None)


def _pairs(
    removed: list[DueTime], added: list[DueTime], likeness: Callable[[DueTime], Hashable]
) -> dict[DueTime, DueTime]:
    """Pair removed with added runs, where a group has as many of each: those have moved."""
    alike: dict[Hashable, tuple[list[DueTime], list[DueTime]]] = defaultdict(lambda: ([], []))
    for side, runs in enumerate((removed, added)):
        for due in runs:
            alike[likeness(due)][side].append(due)
    return {
        old: new
        for olds, news in alike.values()
        if len(olds) == len(news)
        for old, new in zip(olds, news, strict=True)
    }
