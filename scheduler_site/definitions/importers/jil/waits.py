"""Conditions as waits, and `notrunning` as locks."""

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


class Wait(NamedTuple):
    awaited: JilJob
    ends: str


class Condition(NamedTuple):
    place: Place
    #: All must be met, each by one of its waits.
    entries: list[tuple[Wait, ...]]

    @property
    def awaited(self) -> list[JilJob]:
        return list(dict.fromkeys(wait.awaited for entry in self.entries for wait in entry))


def add_waits(estate: Estate) -> dict[JilJob, Condition]:
    """Call it once the boxes are filled. Returns what is left of each job's condition."""
    reader = _Reader(estate)
    conditions = {jil: found for jil in estate.jobs.values() if (found := reader.read(jil))}
    marks = cycle_marks(_needs(estate, conditions))
    for jil, condition in conditions.items():
        circular = {each for each in condition.awaited if marks[jil, "start"] == marks[each, "end"]}
        for awaited in (each for each in condition.awaited if each in circular):
            text = _("Its wait for %s is left out, since it makes a cycle. Try “date: previous”.")
            jil.job.warn(condition.place, text % quoted(awaited.job.title))
        kept = (tuple(w for w in entry if w.awaited not in circular) for entry in condition.entries)
        condition.entries[:] = dict.fromkeys(filter(None, kept))
        _drop_contradictions(jil, condition)
        files = jil.job.task.get("waits_for", ())
        jil.job.task["waits_for"] = [*map(_as_entry, condition.entries), *files]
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


def _drop_contradictions(jil: JilJob, condition: Condition) -> None:
    required = {entry[0] for entry in condition.entries if len(entry) == 1}
    for entry in reversed(condition.entries.copy()):
        if all(Wait(wait.awaited, _OPPOSITES.get(wait.ends, "")) in required for wait in entry):
            condition.entries.remove(entry)
            required -= set(entry) if len(entry) == 1 else set()
            text = _("%s would have to both succeed and fail, so one is left out. Check its waits.")
            jil.job.warn(condition.place, text % quoted(entry[0].awaited.job.title))


def _as_entry(entry: tuple[Wait, ...]) -> Definition | str:
    waits: list[Definition | str] = [
        awaited.job.name if ends == "success" else {"task": awaited.job.name, "ends": ends}
        for awaited, ends in entry
    ]
    return waits[0] if len(waits) == 1 else {"any": waits}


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
            text = _("Its condition is left out. %s Give it “waits_for”.")
            jil.job.warn(attribute.place, text % error.messages[0])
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
        other, text = self.estate.jobs.get(test.name), ""
        if test.kind == "v":
            text = _("%s is left out: nothing waits for a global. Wait for the job that sets it.")
        elif other is None:
            text = _("%s is left out, as that job is not imported here. Add a wait for its task.")
        elif test.kind == "n" and among > 1:
            text = _("%s is left out: a lock cannot be one of several choices. Check its waits.")
        elif test.kind == "n":
            self.avoided[jil, other] = place
        elif test.kind == "e":
            yield Wait(other, "success" if test.holds_for_exit_code_zero else "failure")
            text = _("For %s it goes by success or failure. To go by a number, use an output.")
        else:
            yield Wait(other, _ENDS[test.kind])
            if test.kind == "t":
                text = _("For %s it waits for any failure, not only a killed run. Check that.")
            elif test.lookback not in ("", "9999"):
                text = _("For %s it goes by the business date, and not by hours. Check that.")
        if text:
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
