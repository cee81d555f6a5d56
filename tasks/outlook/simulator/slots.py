"""The workers' slots, and the admitted jobs that wait for one."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from servers.models import MaintenanceWindow
from tasks.actions.maintains import datasources
from tasks.engine.queries import rules
from tasks.liveness import live_workers
from tasks.models import NamedServer, Reason, Status, Task, Trigger, Worker
from tasks.outlook.prediction import Assumed, SlotWait
from tasks.outlook.simulator.world import Job, Order, World

#: Of a worker that is taken to start, as `dueline worker` has by default.
_ASSUMED_SLOTS = 20
SLOT, START_DELAY = "slot", "start_delay"


class Slots:
    def __init__(self, world: World, on_ended: Callable[[list[Job]], None]) -> None:
        self._world, self._on_ended = world, on_ended
        self._workers = rules.Route().permitted(live_workers())
        self.total = sum(worker.slots for worker in self._workers)
        self._free = {worker.pk: worker.slots for worker in self._workers}
        self._last_to_leave: dict[int, Job] = {}
        #: By route: a heap of places in the queue.
        self._queues: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._routes: dict[str, tuple[rules.Route, list[Worker]]] = {}
        self._assumed: dict[str, Worker] = {}
        #: The jobs in the queues, and since when they could have started.
        self._ready: dict[Job, datetime] = {}
        self._windows: dict[int | None, list[tuple[datetime, datetime]]] = defaultdict(list)
        coming = MaintenanceWindow.objects.filter(ends_at__gt=world.clock)
        for server_id, start, end in coming.spans():
            self._windows[server_id].append((start, end))
        #: By task: the windows of the servers that its settings name, or choose by an alias.
        self._named_windows: dict[int, list[tuple[datetime, datetime]]] = defaultdict(list)
        namings = NamedServer.objects.filter(server__in=list(self._windows))
        for task_id, server_id in namings.values_list("task", "server"):
            self._named_windows[task_id] += self._windows[server_id]
        for server in datasources.stored_servers() if self._windows else ():
            if windows := self._windows.get(server.pk):
                for task_id in datasources.tasks_choosing(server).values_list("pk", flat=True):
                    self._named_windows[task_id] += windows
        #: The jobs that are running, or may start without anything else ending first.
        self.active: set[Job] = set()
        self.waits: list[SlotWait] = []
        #: Outside jobs, which need neither a slot nor a worker.
        self._outside: dict[Job, None] = {}

    def targets(self, task: Task) -> list[str]:
        """One for each execution of a launch."""
        if task.run_on != Task.RunOn.EVERY:
            return [""]
        return sorted({each.name for each in rules.Route.of(task).permitted(self._workers)}) or [""]

    def offer(self, job: Job) -> None:
        """The job is admitted, and may start an attempt once its `not_before` has come."""
        world, row = self._world, job.row
        if row.status != Status.QUEUED or not row.admitted or job in self._ready:
            return
        self.active.add(job)
        if rules.needs_ping(row):
            self._outside[job] = None
            return
        if row.not_before and row.not_before > world.clock:
            world.at(row.not_before, Order.LAUNCH, self.offer, job)
            return
        self._ready[job] = world.clock
        heapq.heappush(self._queues[row.route], job.place)
        if self._route(job)[1][0].id < 0:
            world.assume_of(job, Assumed.WORKER_STARTS)
        by_the_clock = row.trigger in (Trigger.SCHEDULE, Trigger.CATCH_UP)
        if by_the_clock and not row.attempt and world.system.slot_wait:
            since = world.clock if world.system.standby else row.admitted_at or world.clock
            self._give_up_after(job, since)

    def occupy(self, job: Job, worker_id: int | None) -> None:
        self.active.add(job)
        if worker_id in self._free:
            job.slot = worker_id
            self._free[worker_id] -= 1

    def leave(self, job: Job) -> None:
        self.active.discard(job)
        self._ready.pop(job, None)
        if job.slot is not None:
            self._free[job.slot] += 1
            self._last_to_leave[job.slot], job.slot = job, None

    def claims(self) -> Iterator[Job]:
        """Fill the free slots, most urgent first."""
        world = self._world
        outside, self._outside = self._outside, {}
        for job in outside:
            if job.row.status == Status.QUEUED and job.row.admitted:
                yield job
            else:
                self.active.discard(job)
        while best := min(self._heads(), default=None):
            _place, route, worker_id = best
            job = world.jobs[heapq.heappop(self._queues[route])[1]]
            since = self._ready.pop(job, None)
            if since is None or not job.row.admitted:
                if job.row.status == Status.QUEUED and not job.row.admitted:
                    self.active.discard(job)
            elif opens_at := self._closed_until(job, world.clock):
                job.decided_by(rules.Maintenance.name, None)
                world.at(opens_at, Order.LAUNCH, self.offer, job)
            else:
                if since < world.clock:
                    other = self._last_to_leave.get(worker_id)
                    job.decided_by(SLOT if other else START_DELAY, other)
                    if other:
                        self.waits.append(SlotWait(job.task.pk, since, world.clock))
                self.occupy(job, worker_id)
                yield job

    def _heads(self) -> Iterator[tuple[tuple[int, int], str, int]]:
        for text, queue in self._queues.items():
            if queue:
                route, workers = self._routes[text]
                takers = route.takers(workers, self._world.clock) if text else workers
                free, pk = max(((self._free[w.id], w.id) for w in takers), default=(0, 0))
                if free > 0:
                    yield queue[0], text, pk

    def _route(self, job: Job) -> tuple[rules.Route, list[Worker]]:
        if (text := job.row.route) not in self._routes:
            route = rules.Route.parse(text)
            workers = route.permitted(self._workers) or [self._assume_worker(route)]
            self._routes[text] = (route, workers)
            for worker in workers if route.start_delay else ():
                # Slots are filled after each event, so this one need do nothing itself.
                delay = timedelta(seconds=route.start_delay)
                self._world.at(worker.started_at + delay, Order.LAUNCH, lambda: None)
        return self._routes[text]

    def _assume_worker(self, route: rules.Route) -> Worker:
        name = route.workers[0] if route.workers else ""
        if name not in self._assumed:
            pk, started_at = -1 - len(self._assumed), self._world.now
            self._assumed[name] = Worker(pk=pk, name=name, started_at=started_at)
            self._free[pk] = _ASSUMED_SLOTS
        return self._assumed[name]

    def _closed_until(self, job: Job, since: datetime) -> datetime | None:
        """The end of the last maintenance of its server that has been open since this moment."""
        row, clock = job.row, self._world.clock
        windows = (*self._windows.get(row.server_id, ()), *self._named_windows.get(row.task_id, ()))
        return max((end for start, end in windows if start <= clock and end > since), default=None)

    def _give_up_after(self, job: Job, since: datetime) -> None:
        limit = since + timedelta(seconds=self._world.system.slot_wait, microseconds=1)
        self._world.at(limit, Order.SWEEP, self._give_up, job, since, job.row.admitted_at)

    def _give_up(self, job: Job, since: datetime, admitted_at: datetime | None) -> None:
        if not (job.is_unstarted and job.row.admitted and job.row.admitted_at == admitted_at):
            return
        if reopened_at := self._closed_until(job, since):
            self._give_up_after(job, reopened_at)
        else:
            job.decided_by(SLOT, None)
            ready_at = self._ready.get(job, since)
            self.waits.append(SlotWait(job.task.pk, ready_at, self._world.clock))
            self._on_ended([self._world.skip(job, Reason.NO_SLOT)])
