"""The lines for turns, locks and pools. The engine keeps the same in its table of executions."""

from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import count
from operator import attrgetter, itemgetter

from tasks.engine.queries import rules
from tasks.outlook.simulator.world import Job

_BY_PLACE = attrgetter("place")
_Turn = tuple[int, str]


class Turns:
    """`overlap`."""

    def __init__(self) -> None:
        self._live: dict[_Turn, dict[Job, None]] = defaultdict(dict)
        self.holders: dict[_Turn, Job] = {}
        self.last_holders: dict[_Turn, Job] = {}
        #: Those that have passed the earlier gates, oldest date first.
        self._lines: dict[_Turn, list[Job]] = defaultdict(list)

    def must_skip(self, job: Job) -> bool:
        live = self._live[job.turn]
        return len(live) >= rules.QUEUE_LIMIT or (
            rules.skips_if_overlapped(job.row)
            and any(
                other.run.date == job.run.date
                or not rules.may_be_behind(other.task, other.row.purpose, other.row.was_held_up)
                for other in live
            )
        )

    def oldest(self, job: Job) -> Job | None:
        return next(iter(self._live[job.turn]), None)

    def note_live(self, job: Job) -> None:
        self._live[job.turn][job] = None

    def note_end(self, job: Job) -> None:
        self._live[job.turn].pop(job, None)

    def join(self, job: Job) -> None:
        if job not in (line := self._lines[job.turn]):
            insort(line, job, key=lambda each: (each.run.date, each.row.pk))

    def leave(self, job: Job) -> None:
        if job in (line := self._lines.get(job.turn, [])):
            line.remove(job)

    def line(self, job: Job) -> list[Job]:
        return self._lines.get(job.turn, [])

    def blocker(self, job: Job) -> Job | None:
        if holder := self.holders.get(job.turn):
            return holder
        first = self._lines[job.turn][0]
        return first if rules.gives_way(job.row, first.run.date) else None

    def give_back(self, job: Job) -> None:
        if self.holders.get(job.turn) is job:
            self.last_holders[job.turn] = self.holders.pop(job.turn)


class _Shares(rules.Shares):
    """Parses each kind of claim once."""

    def __init__(self, sizes: dict[int, int]) -> None:
        self._amounts: dict[tuple[str, str | None], dict[rules.Resource, int]] = {}
        super().__init__(sizes, ())

    def amounts(self, claim: rules.Claim) -> dict[rules.Resource, int]:
        if (key := (claim.locks, claim.uses)) not in self._amounts:
            self._amounts[key] = super().amounts(claim)
        return self._amounts[key]


class ShareLines:
    """Locks and pools. Only the lines that compete with a job are looked at for it."""

    def __init__(self, pool_sizes: dict[int, int], turns: Turns) -> None:
        self.shares = _Shares(pool_sizes)
        self._turns = turns
        #: By the kind of claim: the jobs that wait for nothing else, in order.
        self._lines: dict[tuple[object, ...], list[Job]] = {}
        self._kinds_by_resource: dict[rules.Resource, set[tuple[object, ...]]] = defaultdict(set)
        self._kind_of: dict[Job, tuple[object, ...]] = {}
        #: By resource: the job that last gave some back, with a number that rises.
        self._last_holders: dict[rules.Resource, tuple[int, Job]] = {}
        self._given_back = count()

    def resources(self, job: Job) -> Iterable[rules.Resource]:
        return self.shares.amounts(job.claim) if job.claim else ()

    def join(self, job: Job) -> None:
        if job not in self._kind_of:
            kind = self._kind_of[job] = self.shares.line_of(rules.claim_of(job.row))
            insort(self._lines.setdefault(kind, []), job, key=_BY_PLACE)
            for resource in self.resources(job):
                self._kinds_by_resource[resource].add(kind)

    def leave(self, job: Job) -> None:
        if kind := self._kind_of.pop(job, None):
            self._lines[kind].remove(job)
            if not self._lines[kind]:
                del self._lines[kind]
                for resource in self.resources(job):
                    self._kinds_by_resource[resource].discard(kind)

    def give_back(self, job: Job) -> None:
        self.shares.give_back(rules.claim_of(job.row))
        self._last_holders |= dict.fromkeys(self.resources(job), (next(self._given_back), job))

    def last_to_give_back(self, job: Job) -> Job | None:
        """Of all that have held something which this job needs."""
        lasts = filter(None, map(self._last_holders.get, self.resources(job)))
        return max(lasts, key=itemgetter(0), default=(0, None))[1]

    def heads(self, near: Iterable[Job], left_out: Collection[Job] = ()) -> list[Job]:
        """In order, the first of each line that competes with these jobs, however indirectly."""
        resources = {each for job in near for each in self.resources(job)}
        heads, to_do = [], list(resources)
        seen: set[tuple[object, ...]] = set()
        while to_do:
            for kind in self._kinds_by_resource[to_do.pop()] - seen:
                seen.add(kind)
                line = self._lines[kind]
                if head := next((j for j in line if j not in left_out and self._has_turn(j)), None):
                    heads.append(head)
                    more = set(self.resources(head)) - resources
                    resources |= more
                    to_do += more
        return sorted(heads, key=_BY_PLACE)

    def that_fit(self, near: Iterable[Job]) -> list[Job]:
        """The heads of lines that could take their shares now."""
        shares, fitting = self.shares, []
        shares.forget_reservations()
        for job in self.heads(near):
            if shares.obstacle(claim := rules.claim_of(job.row)):
                shares.reserve(claim)
            else:
                shares.take(claim)
                fitting.append(job)
        for job in reversed(fitting):
            shares.give_back(rules.claim_of(job.row))
        return fitting

    def _has_turn(self, job: Job) -> bool:
        return job.turn not in self._turns.holders or not rules.Overlap.applies_to(job.row)
