"""Notes on waits that can be met, but probably not as intended. It refuses nothing."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.durations import format_seconds
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.saving import dependents
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.saving.due_dates import (
    MAX_COMPARED_SCHEDULES,
    ComingYear,
    TooManySchedules,
    due_through,
)
from scheduler_site.definitions.saving.network import concern_needs, load_networks
from scheduler_site.definitions.saving.wait_rules import place_in
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import Link, ParsedWait, WaitEntry
from tasks import walks
from tasks.models import Dependency, Task, Wait

#: The keys that decide when a task, or its steps, are due.
_TIMING_KEYS = frozenset(
    {
        *("schedules", "calendar", "on_closed_day", "time_zone", "day_starts", "project"),
        *("start_when_ready", "group", "dependencies"),
    }
)
_LONG_WAIT = timedelta(hours=12)


def note_waits(
    changes: Sequence[TaskChange],
    deleted: Collection[str],
    names: LookupContext,
    but: Collection[str] = (),
) -> None:
    """`but` names the tasks that are saved along with these, whether or not they change."""
    _note_former_waiters(changes, names, but)
    if concern_needs(changes, {"waits_for", *_TIMING_KEYS}):
        notes = _Notes(changes, deleted, names)
        notes.on_handlers()
        notes.on_due_times()


def _note_former_waiters(
    changes: Sequence[TaskChange], names: LookupContext, but: Collection[str]
) -> None:
    text = _("These still wait for the deleted task %(name)s, until they are saved again: %(who)s.")
    named = {each.parsed.name: each for each in changes if "name" in each.keys}
    if not (named and Wait.objects.filter(awaited__deleted_at__isnull=False).exists()):
        return
    by_name: dict[str, list[dependents.Dependent]] = {}
    for each in dependents.dependents_of(Task, named, dependents.FORMER_WAIT):
        if each.owner.name not in but and not names.hides_deleted(each.name):
            by_name.setdefault(each.name, []).append(each)
    for name, waiters in by_name.items():
        for note in dependents.sentences(waiters, names.user, text):
            named[name].place.at("name").note(note)


class _Notes:
    def __init__(
        self, changes: Sequence[TaskChange], deleted: Collection[str], names: LookupContext
    ) -> None:
        self.changes, self.names = changes, names
        self.changed = {each.parsed.name: each for each in changes}
        self.network = load_networks(changes, deleted)[1]

    def on_handlers(self) -> None:
        text = _(
            "%(handler)s handles a failure. After a success it is not needed, and then the steps "
            "of %(parent)s that follow it are skipped too. Put it last, or beside them."
        )
        for parent, link in self._followed_steps():
            if not (entry := self._failure_entry(link.child)):
                continue
            note = text % {"handler": self._shown(link.child), "parent": self._shown(parent)}
            if self._changes(parent, "group", "dependencies"):
                place_in(self.changed[parent], link).note(note)
            elif self._changes(link.child, "waits_for"):
                place_in(self.changed[link.child], entry[0]).note(note)

    def on_due_times(self) -> None:
        retimed = self._retimed()
        entries = [
            (name, entry, cause)
            for name, node in self.network.nodes.items()
            for entry in node.waits
            if (cause := self._cause(name, entry, retimed))
        ]
        if not entries:
            return
        tasks = {each for name, entry, _cause in entries for each in (name, *self._awaited(entry))}
        now = timezone.now().replace(microsecond=0)
        year = ComingYear(self.network, self._with_sources(tasks), self.changes, self.names, now)
        for name, entry, cause in entries:
            try:
                notes = list(self._on_entry(name, entry, year))
            except TooManySchedules:
                text = _("After %d different schedules, waits were not compared with due times.")
                cause.place.note(text % MAX_COMPARED_SCHEDULES)
                return
            for wait, note in notes:
                place_in(cause, wait if cause.parsed.name == name else "schedules").note(note)

    def _on_entry(
        self, name: str, entry: WaitEntry, year: ComingYear
    ) -> Iterator[tuple[ParsedWait, str]]:
        if not (dates := year.still_to_come(name)):
            return
        waiter = self._shown(name)
        if lost := dates & ~year.can_be_met(entry):
            text = _(
                "On %(date)s, %(waiter)s is due and %(task)s is not, so it is skipped. "
                "To run it anyway, add “if_not_due: go”."
            )
            words = {"waiter": waiter, "task": self._shown(entry[0].task)}
            yield entry[0], text % (words | {"date": year.first_of(lost).isoformat()})
        wait = entry[0]
        if len(entry) > 1 or not (shared := dates & year.due(wait.task)):
            return
        day = year.first_of(shared)
        own, other = year.first_run(name, day), year.first_run(wait.task, day)
        if own and other and other - own > _LONG_WAIT:
            text = _(
                "On %(date)s, %(task)s is due %(time)s after %(waiter)s, which waits all that "
                "time. To mean the run before, set “day_starts” or “date: previous”."
            )
            later = format_seconds(int((other - own).total_seconds()))
            words = {"waiter": waiter, "task": self._shown(wait.task), "time": later}
            yield wait, text % (words | {"date": day.isoformat()})

    def _cause(
        self, name: str, entry: WaitEntry, retimed: dict[str, TaskChange]
    ) -> TaskChange | None:
        """The change that makes this entry worth a look, if its user may hear of it."""
        awaited = self._awaited(entry)
        if not awaited or any(map(self._hides, (name, *awaited))):
            return None
        if self._changes(name, "waits_for"):
            return self.changed[name]
        return next((retimed[each] for each in (name, *awaited) if each in retimed), None)

    def _awaited(self, entry: WaitEntry) -> list[str]:
        return [w.task for w in entry if w.is_for_same_date and self.network.is_live(w)]

    def _retimed(self) -> dict[str, TaskChange]:
        """The tasks whose due times may change, each with the change of it or of its workflow."""
        found = {name: each for name, each in self.changed.items() if each.keys & _TIMING_KEYS}
        pending = list(found)
        while pending:
            name = pending.pop()
            for child, _kind in self.network.nodes[name].links:
                if child not in found and child in self.network.nodes:
                    found[child] = found[name]
                    pending.append(child)
        return found

    def _with_sources(self, tasks: set[str]) -> set[str]:
        return walks.reached(
            tasks,
            lambda level: (each for name in level for each in due_through(self.network, name)),
        )

    def _followed_steps(self) -> Iterator[tuple[str, Link]]:
        """The steps that others come after in order, each with its parent."""
        for name, node in self.network.nodes.items():
            for kind in (Dependency.Kind.MEMBER, Dependency.Kind.BLOCKING) if node.links else ():
                if kind == Dependency.Kind.BLOCKING or not node.is_parallel:
                    yield from ((name, Link(child, kind)) for child in node.children(kind)[:-1])

    def _failure_entry(self, name: str) -> WaitEntry | None:
        node = self.network.nodes.get(name)
        entries = node.waits if node and not self._hides(name) else []
        return next((e for e in entries if all(w.ends == Wait.Ends.FAILURE for w in e)), None)

    def _changes(self, name: str, *keys: str) -> bool:
        return name in self.changed and not self.changed[name].keys.isdisjoint(keys)

    def _hides(self, name: str) -> bool:
        return name not in self.changed and self.names.hides(name)

    def _shown(self, name: str) -> str:
        return _("(a hidden task)") if self._hides(name) else quoted(name)
