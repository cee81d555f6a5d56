"""The table of figures, and their targets."""

from tests.benchmarks.batches import WAITS_EACH
from tests.benchmarks.parts import (
    apply,
    burst,
    chatty,
    day,
    fan_out,
    folder,
    foresight,
    group,
    idle,
    imports,
    launches,
    lock,
    pages,
    pruning,
    ssh,
    steady,
    stop,
    transfer,
    upgrade,
    waits,
)
from tests.benchmarks.table import Series, Table, spread

NAMES = {
    "floor": "Bare thread pool",
    "dueline": "Dueline",
    "postgresql": "Dueline on PostgreSQL",
    "apscheduler": "django-apscheduler",
    "celery": "Celery",
}


class Report(Table):
    def __init__(self, figures, for_manual=False):
        super().__init__(for_manual)
        self._figures = figures
        self._burst()
        self._steady()
        self._idle()
        self._launches()
        self._group()
        self._waits()
        self._fan_out()
        self._ssh()
        self._transfer()
        self._load()
        self._lock()
        self._pages()
        self._prediction()
        self._warnings()
        self._day()
        self._risk_watch()
        self._apply()
        self._imports()
        self._statements()
        self._housekeeping()
        self._upgrade()

    def __str__(self):
        machines = self._figures.machines.values()
        places = sorted({f"{each['hardware']}. {each['software']}." for each in machines})
        fsync = spread([each["fsync"] for each in machines], "ms")
        runs = " or ".join(map(str, sorted(self.runs)))
        facts = f"The disk's fsync takes {fsync}. Runs for each figure: {runs}."
        return "\n".join([*places, facts, "", super().__str__()])

    def _of(self, name, unit, contender="dueline"):
        return Series(self._figures.values(name, contender), unit)

    def _all(self, name, unit):
        return {each: self._of(name, unit, each) for each in [*NAMES, "large"]}

    def _size(self, full):
        return f"{self._figures.size(full):,}"

    def _contenders(self, series, **targets):
        for contender, label in NAMES.items():
            self.row(label, series[contender], *targets.get(contender, ()))

    def _burst(self):
        of, tasks = self._all("burst", "s"), self._size(burst.TASKS)
        self.heading(f"{tasks} due at once, to the last start")
        self._contenders(
            of,
            dueline=[of["dueline"].times("at most", 1.3, of["floor"], "the pool")],
            postgresql=[of["postgresql"].times("at most", 1.6, of["floor"], "the pool")],
            apscheduler=[of["apscheduler"].times("at least", 2, of["dueline"], "Dueline")],
            celery=[of["celery"].times("at least", 4, of["dueline"], "Dueline")],
        )
        large = f"Dueline with {self._size(burst.LARGE)}"
        self.row(
            large, of["large"], of["large"].times("at most", 12, of["dueline"], f"its {tasks}")
        )
        self.heading("Lost in those bursts")
        lost = self._all("burst lost", "")
        self._contenders(lost, **{each: [lost[each].never()] for each in ("dueline", "postgresql")})
        self.row(large, lost["large"], lost["large"].never())
        self.heading("Started twice in those bursts")
        twice = self._all("burst repeated", "")
        for contender, label in (NAMES | {"large": large}).items():
            if contender == "dueline" or any(twice[contender].values):
                self.row(label, twice[contender])

    def _steady(self):
        of, stored = self._all("p99 lag", "ms"), self._size(steady.STORED)
        self.heading(f"{stored} stored, {steady.EACH_SECOND} due a second, p99 lag")
        self._contenders(
            of,
            dueline=[of["dueline"].times("at most", 1.5, of["floor"], "the pool")],
            apscheduler=[of["apscheduler"].times("over", 1, of["dueline"], "Dueline")],
            celery=[of["celery"].times("over", 1, of["dueline"], "Dueline")],
        )
        memory = self._all("busy memory", "MB")
        self.row("Memory of Dueline's worker", memory["dueline"])
        self.heading(f"{self._size(steady.LARGE)} stored, the same load")
        for label, it in [("Dueline's p99 lag", of), ("Memory of Dueline's worker", memory)]:
            target = it["large"].times("at most", 1.3, it["dueline"], f"that at {stored}")
            self.row(label, it["large"], target)

    def _idle(self):
        self.heading(f"An idle worker with {self._size(idle.STORED)} stored")
        self.row("Share of a core", self._of("idle cpu", "%"))
        self.row("Resident memory", self._of("idle memory", "MB"))
        cpu, memory = self._of("idle cpu of family", "%"), self._of("idle memory of family", "MB")
        family = "with its keeper and pre-started children"
        self.row(f"Share of a core, {family}", cpu, cpu.limit("under", 0.01))
        self.row(f"Resident memory, {family}", memory, memory.limit("under", 100e6))

    def _launches(self):
        workflow = f"A {launches.STEPS}-step workflow, from launch to the last start"
        for name, heading, limit in [
            ("workflow", workflow, ("under", 1)),
            ("launch", "A manual launch, to the start", ("at most", 1.2)),
        ]:
            of = self._all(name, "ms")
            self.heading(heading)
            self._contenders(of, dueline=[of["dueline"].times(*limit, of["celery"], "Celery")])

    def _group(self):
        member = self._all("member", "ms")
        few, many = self._size(group.MEMBERS), self._size(group.LARGE)
        self.heading("A sequential group, from one member's start to the next")
        self.row(f"{few} members", member["dueline"])
        target = member["large"].times("at most", 1.1, member["dueline"], f"that of {few}")
        self.row(f"{many} members", member["large"], target)

    def _waits(self):
        self.heading(f"A chain of {self._size(waits.LINKS)}, from one start to the next")
        step = self._of("as a step", "ms")
        self.row("Steps of a sequential group", step)
        for label, name in [
            ("Tasks that wait for each other", "as a waiter"),
            ("Steps of a parallel group that wait for each other", "as a waiting step"),
        ]:
            of = self._of(name, "ms")
            self.row(label, of, of.times("at most", 1, step, "a step"))
        waiters = self._size(waits.WAITERS)
        self.heading(f"An idle worker with {waiters} waiting executions, half of them for a file")
        added = self._of("added by waiters", "%")
        self.row("Share of a core that they add", added, added.limit("under", 0.01))

    def _fan_out(self):
        of, few = self._all("fan-out", "s"), self._size(fan_out.ITEMS)
        self.heading("A `for_each`, from its launch to its end")
        self.row(f"{few} items", of["dueline"])
        growth = of["large"].times("at most", 12, of["dueline"], f"that of {few}")
        self.row(f"{self._size(fan_out.LARGE)} items", of["large"], growth)

    def _upgrade(self):
        executions = upgrade.TASKS * self._figures.size(upgrade.EXECUTIONS_EACH)
        self.heading("An upgrade from 0.1.0")
        label = f"`dueline migrate` with {executions:,} executions, its backup included"
        self.row(label, self._of("upgrade", "s"))

    def _ssh(self):
        self.heading(f"{self._size(ssh.COMMANDS)} SSH commands to one host")
        reused, anew = self._of("ssh reused", "s"), self._of("ssh anew", "s")
        self.row("Dueline", reused)
        self.row("A connection for each", anew, anew.times("at least", 4, reused, "Dueline"))

    def _transfer(self):
        large = f"{self._size(transfer.MEGABYTES)} MB"
        for case, heading in [
            ("get", f"Fetching {large} over SFTP"),
            ("put", f"Sending {large} over SFTP"),
            ("small", f"Sending {self._size(transfer.FILES)} files of 1 kB over SFTP"),
        ]:
            of = self._all(f"sftp {case}", "s")
            target = of["dueline"].times("at most", 2, of["floor"], "`sftp`")
            self.heading(heading)
            self.row("OpenSSH's `sftp`", of["floor"])
            self.row("Dueline", of["dueline"], *([] if case == "small" else [target]))
        self.heading("During those three transfers")
        logins, memory = self._of("sftp logins", ""), self._of("sftp memory", "MB")
        self.row("Logins", logins, logins.always(1))
        self.row("Growth of the worker's memory", memory, memory.limit("under", 50e6))
        lag = self._of("sftp lag", "ms")
        self.row("Longest from a due time to the end of `true`", lag, lag.limit("under", 0.1))
        self.row("The same before the transfers", self._of("sftp lag before", "ms"))

    def _load(self):
        printed = f"{chatty.BYTES // 10**6} MB"
        self.heading(f"{self._size(chatty.JOBS)} jobs that print {printed} each")
        self.row("Until all is stored", self._of("chatty", "s"))
        memory, skips = self._of("chatty memory", "MB"), self._of("chatty skips", "")
        self.row(
            "Most resident memory of Dueline's processes", memory, memory.limit("under", 200e6)
        )
        self.row("Skips of a task that is due each second", skips, skips.never())
        self.heading(f"Stopping {self._size(stop.COMMANDS)} commands")
        seconds = self._of("stop", "s")
        self.row("Until all are stored as stopped", seconds, seconds.limit("at most", 3))

    def _lock(self):
        self.heading(f"Executions a second with {lock.WORKERS} workers on PostgreSQL")
        labels = {"burst": f"{self._size(lock.TASKS)} due at once"}
        for case, (count, _steps) in lock.WORKFLOWS.items():
            labels[case] = f"Steps of {count} workflows" if count > 1 else "Steps of one workflow"
        for case, label in labels.items():
            self.row(f"{label}: reached", self._of(f"rate of {case}", "", "postgresql"))
            ceiling = self._of(f"ceiling of {case}", "", "postgresql")
            self.row(f"{label}: what the lock allows", ceiling)

    def _pages(self):
        few, many = self._size(pages.TASKS), self._size(pages.LARGE)
        executions = self._figures.size(pages.LARGE) * pages.EXECUTIONS_EACH
        self.heading(f"Pages with {few} tasks")
        for name in pages.PAGES:
            self.row(name, self._of(name.lower(), "ms"))
        self.heading(f"Pages with {many} tasks and {executions:,} executions")
        for name in pages.PAGES:
            of = self._all(name.lower(), "ms")
            growth = of["large"].times("at most", 3, of["dueline"], f"that at {few}")
            self.row(name, of["large"], growth, of["large"].limit("under", 0.3))

    def _prediction(self):
        self.heading(f"A night of {self._size(foresight.TASKS)} tasks on a real worker")
        self.row("Its length", self._of("night", "s"))
        error = self._of("prediction error", "%")
        self.row("Error of the end that was predicted at its start", error, error.always(0.1))

    def _warnings(self):
        self.heading(f"`at_risk` over nights of {self._size(foresight.TASKS)} tasks, played once")
        self.row("Nights that missed their deadline", self._of("nights missed", ""))
        foreseen, false = self._of("foreseen", "%"), self._of("false alarms", "%")
        self.row("Those with a warning before it", foreseen, foreseen.limit("at least", 0.95))
        self.row("How long before, median", self._of("median warning", "min"))
        self.row("How long before, least", self._of("least warning", "min"))
        self.row("Nights that met their deadline", self._of("nights met", ""))
        self.row("Those with a false alarm", false, false.limit("under", 0.05))
        self.row("Most time to spare after a false alarm", self._of("spared after alarm", "min"))

    def _day(self):
        waits = int(self._figures.size(day.TASKS) * WAITS_EACH)
        self.heading(f"A day of {self._size(day.TASKS)} tasks and {waits:,} waits")
        for name, limit in [("simulation", 1), *((page, 1.5) for page in day.PAGES)]:
            for when in day.MOMENTS:
                of = self._of(f"{name} {when}", "s")
                self.row(f"{name.capitalize()}, {when}", of, of.limit("under", limit))

    def _risk_watch(self):
        self.heading(f"That day watched for risk, with {day.EACH_SECOND} other tasks due a second")
        for lag in ("median lag", "p99 lag"):
            without, watched = (self._of(f"{lag} {case}", "ms") for case in day.CASES)
            label = lag.replace("median", "Median")
            self.row(f"{label} with no deadline", without)
            target = watched.times("at most", 1.3, without, "that")
            self.row(f"{label} with deadlines", watched, target)
        self.row("Share of a core with no deadline", self._of("watch cpu unwatched", "%"))
        self.row("Share of a core of the process that simulates", self._of("watch cpu", "%"))
        self.row("Resident memory of that process", self._of("watch memory", "MB"))

    def _apply(self):
        of, few = self._all("apply", "s"), self._size(apply.TASKS)
        self.heading("`dueline apply`")
        self.row(f"{few} tasks", of["dueline"])
        growth = of["large"].times("at most", 12, of["dueline"], f"that of {few}")
        many = f"{self._size(apply.LARGE)} tasks"
        self.row(many, of["large"], growth, of["large"].limit("under", 30))
        overlaid = f"The same, {apply.TASKS_IN_A_FILE} to a file, with an overlay for each"
        seconds = self._of("apply", "s", "overlaid")
        self.row(overlaid, seconds, seconds.limit("under", 30))
        steps = self._of("apply progress", "", "large")
        self.row("Percentages that its progress bar showed", steps, steps.limit("at least", 2))

    def _imports(self):
        self.heading(f"Importing {self._size(imports.JOBS)} jobs")
        for name in imports.FORMATS:
            of, memory = self._of(f"import {name}", "s"), self._of(f"import {name} memory", "MB")
            self.row(f"From {name}", of, of.limit("under", 30))
            self.row(f"Most resident memory, from {name}", memory, memory.limit("under", 500e6))

    def _statements(self):
        for case, heading in [
            ("in a burst", "Database work for each execution of a burst"),
            ("alone", "Database work for a lone execution"),
            ("at rest", "Database work in a second at rest"),
        ]:
            self.heading(heading)
            self.row("Calls, a batch of rows counted once", self._of(f"calls {case}", ""))
            self.row("Statements that SQLite runs", self._of(f"statements {case}", ""))
            self.row("Commits", self._of(f"commits {case}", ""))

    def _housekeeping(self):
        self.heading("A watched folder")
        for contender, files in [("dueline", folder.FILES), ("large", folder.LARGE)]:
            for check in ("first check", "next check"):
                self.row(f"{self._size(files)} files, {check}", self._of(check, "s", contender))
        executions = pruning.TASKS * self._figures.size(pruning.EXECUTIONS_EACH)
        self.heading(f"While {executions:,} executions are pruned")
        self.row("Longest lag of a due time", self._of("pruning lag", "ms"))
        self.row("Due times, a second apart", self._of("pruning due times", ""))
        self.row("Executions deleted meanwhile", self._of("pruned", ""))
