"""Conditions as waits, and `notrunning` as locks.

What cannot be waited for gets a stand-in, since a job without that wait would start too early.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.names import UniqueNames
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.importers.jil.conditions import Clause, Test, read_condition
from scheduler_site.definitions.importers.jil.cycles import cycle_marks
from scheduler_site.definitions.importers.jil.estate import Estate
from scheduler_site.definitions.importers.jil.jobs import JilJob
from scheduler_site.definitions.parsing.fields import MAX_NAMES
from scheduler_site.definitions.parsing.files import MAX_VALUES
from scheduler_site.definitions.parsing.shapes import Definition, quoted

_ENDS = {"s": "success", "f": "failure", "t": "failure", "d": "any"}
_OPPOSITES = {"success": "failure", "failure": "success"}
#: Hours and minutes. A look-back of a day or more reaches further than the business date does.
_SHORT_LOOKBACK = re.compile(r"0*(?P<hours>1?[0-9]|2[0-3])(?:(?:\.|\\?:)(?P<minutes>[0-5]?[0-9]))?")


class Wait(NamedTuple):
    task: str
    ends: str
    #: None for a stand-in.
    awaited: JilJob | None = None


class Condition(NamedTuple):
    place: Place
    #: All must be met, each by one of its waits.
    entries: list[tuple[Wait, ...]]

    @property
    def awaited(self) -> list[JilJob]:
        waits = (wait for entry in self.entries for wait in entry)
        return list(dict.fromkeys(wait.awaited for wait in waits if wait.awaited))


def add_waits(estate: Estate) -> dict[JilJob, Condition]:
    """Call it once the boxes are filled. Returns what is left of each job's condition."""
    reader = _Reader(estate)
    conditions = {jil: found for jil in estate.jobs.values() if (found := reader.read(jil))}
    marks = cycle_marks(_needs(estate, conditions))
    for jil, condition in conditions.items():
        circular = {each for each in condition.awaited if marks[jil, "start"] == marks[each, "end"]}
        broken = [each for each in condition.awaited if each in circular]
        kept = (tuple(w for w in entry if w.awaited not in circular) for entry in condition.entries)
        condition.entries[:] = dict.fromkeys(filter(None, kept))
        _drop_contradictions(jil, condition)
        others = jil.job.task.get("waits_for", ())
        jil.job.task["waits_for"] = [*map(_as_entry, condition.entries), *others]
        for awaited in broken:
            text = _("Its wait for %s makes a cycle. Put it back, or use “date: previous”.")
            jil.hold_back(condition.place, text % quoted(awaited.job.title), estate.imported)
        _note_skips(jil, condition, conditions)
    reader.add_locks()
    return conditions


def _needs(
    estate: Estate, conditions: dict[JilJob, Condition]
) -> dict[tuple[JilJob, str], list[tuple[JilJob, str]]]:
    """What must have happened before each job can start, and before it can end."""
    needs: dict[tuple[JilJob, str], list[tuple[JilJob, str]]] = defaultdict(list)
    for jil in estate.jobs.values():
        awaited = conditions[jil].awaited if jil in conditions else ()
        needs[jil, "start"] += [(each, "end") for each in awaited]
        needs[jil, "end"].append((jil, "start"))
        if jil.box:
            needs[jil, "start"].append((jil.box, "start"))
            needs[jil.box, "end"].append((jil, "end"))
    return needs


def _note_skips(jil: JilJob, condition: Condition, conditions: dict[JilJob, Condition]) -> None:
    for wait in (wait for entry in condition.entries for wait in entry):
        other = wait.awaited
        if wait.ends == "any" and other in conditions and other.outermost is jil.outermost:
            text = _("It starts also if %s is skipped for its own waits. Check that.")
            jil.job.warn(condition.place, text % quoted(wait.task))


def _drop_contradictions(jil: JilJob, condition: Condition) -> None:
    required = {entry[0] for entry in condition.entries if len(entry) == 1}
    for entry in reversed(condition.entries.copy()):
        if all(wait._replace(ends=_OPPOSITES.get(wait.ends, "")) in required for wait in entry):
            condition.entries.remove(entry)
            required -= set(entry) if len(entry) == 1 else set()
            text = _("%s would have to both succeed and fail, so one is left out. Check its waits.")
            jil.job.warn(condition.place, text % quoted(entry[0].task))


def _as_entry(entry: tuple[Wait, ...]) -> Definition | str:
    waits: list[Definition | str] = [
        task if ends == "success" else {"task": task, "ends": ends} for task, ends, _job in entry
    ]
    return waits[0] if len(waits) == 1 else {"any": waits}


def _short_lookback(test: Test) -> int:
    """In minutes, or 0."""
    found = _SHORT_LOOKBACK.fullmatch(test.lookback)
    return int(found["hours"]) * 60 + int(found["minutes"] or 0) if found else 0


class _Reader:
    def __init__(self, estate: Estate) -> None:
        self.estate = estate
        #: Where a job says that it does not start while another runs.
        self.avoided: dict[tuple[JilJob, JilJob], Place] = {}
        self.waits = 0

    def read(self, jil: JilJob) -> Condition | None:
        attribute = jil.take("condition")
        if not attribute:
            return None
        try:
            clauses = read_condition(attribute.value)
        except ValidationError as error:
            text = _("Its condition is left out. %s Give it “waits_for”.") % error.messages[0]
            jil.hold_back(attribute.place, text, self.estate.imported)
            clauses = []
        # A short condition with many `|` can stand for hundreds of waits.
        self.waits += sum(map(len, clauses))
        if self.waits > MAX_VALUES // 4:
            raise attribute.place.refusal(_("The jobs have too many waits. Import them in parts."))
        entries = (self._entry(jil, clause, attribute.place) for clause in clauses)
        return Condition(attribute.place, list(filter(None, entries)))

    def _entry(self, jil: JilJob, clause: Clause, place: Place) -> tuple[Wait, ...]:
        waits = (wait for test in clause for wait in self._waits(jil, test, len(clause), place))
        return tuple(dict.fromkeys(waits))

    def _waits(self, jil: JilJob, test: Test, among: int, place: Place) -> Iterator[Wait]:
        other = None if test.kind == "v" else self.estate.jobs.get(test.name)
        if test.kind == "n":
            self._avoid(jil, other, test, among, place)
            return
        if test.kind == "e":
            ends = "success" if test.holds_for_exit_code_zero else "failure"
        else:
            ends = _ENDS.get(test.kind, "success")
        task = other.job.name if other else self._stand_in(jil, test, place)
        yield Wait(task, ends, other)
        texts = []
        if test.kind == "e":
            texts.append(_("For %s it goes by success or failure. For a number, use an output."))
        elif test.kind == "t":
            texts.append(_("For %s it waits for any failure, not only a killed run. Check that."))
        if test.kind == "s" and among == 1 and (minutes := _short_lookback(test)):
            recent = {"task_succeeded": {"task": task, "within": f"{minutes}m"}}
            jil.job.task.setdefault("preconditions", []).append(recent)
            texts.append(_("For %s it goes by the date, and is skipped if that run is too old."))
        elif test.lookback not in ("", "9999"):
            texts.append(_("For %s it goes by the business date, and not by hours. Check that."))
        for text in texts:
            jil.job.warn(place, text % quoted(test.text))

    def _stand_in(self, jil: JilJob, test: Test, place: Place) -> str:
        if test.kind == "v":
            title = " ".join([test.name, test.comparison, test.value.strip('"')])
            text = _("For %(test)s it waits for %(own)s. Ping that, or wait for what sets it.")
        else:
            title = test.name
            text = _("The job of %(test)s is not imported. Ping %(own)s, or wait for its task.")
        name = self.estate.imported.stand_in_for(title)
        jil.job.warn(place, text % {"test": quoted(test.text), "own": quoted(name)})
        return name

    def _avoid(
        self, jil: JilJob, other: JilJob | None, test: Test, among: int, place: Place
    ) -> None:
        if other and among == 1:
            self.avoided[jil, other] = place
            return
        if other:
            text = _("%s is left out: a lock cannot be one of several choices. Check its waits.")
        else:
            text = _("%s is left out, as that job is not imported here. Give both one of “locks”.")
        jil.job.warn(place, text % quoted(test.text))

    def add_locks(self) -> None:
        """One for each pair, so that two jobs which avoid a third can still run together."""
        names, locked = UniqueNames(), set[frozenset[JilJob]]()
        for (jil, other), place in self.avoided.items():
            pair, title = frozenset([jil, other]), quoted(other.job.title)
            if jil is other or pair in locked:
                continue
            locks = [each.job.task.setdefault("locks", []) for each in (jil, other)]
            is_nested = jil in other.with_its_boxes or other in jil.with_its_boxes
            if is_nested or max(map(len, locks)) >= MAX_NAMES:
                jil.job.warn(place, _("No lock can keep it apart from %s. Check that.") % title)
                continue
            locked.add(pair)
            name = names.take(" or ".join(sorted(each.job.name for each in pair)))
            for held in locks:
                held.append(name)
            if (other, jil) not in self.avoided:
                text = _("A lock keeps it apart from %s, which so waits for it too. Check that.")
                jil.job.warn(place, text % title)
