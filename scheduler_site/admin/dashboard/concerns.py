"""What needs attention: the rows at the top of the dashboard."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime

from django.db.models import Count, Max, Q
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from reports.models import Message
from scheduler_site.admin.dashboard.folding import Entry, Fold, folds_of
from scheduler_site.admin.parts.execution_links import with_links
from scheduler_site.admin.parts.notes import notes_on
from scheduler_site.admin.parts.offers import Button, Subject, offers_for
from scheduler_site.admin.parts.rights import Rights, viewable
from tasks.blocking import blocked_by
from tasks.models import Attention, Execution, Hold, Note, Permission, Schedule, Task, Wait
from tasks.models.project import Actor
from tasks.readers import worded_for

ATTENTION_ROWS = 20
STEPS_SHOWN = 3
RISKS_SHOWN = 3
#: When there are more rows than fit, one task's many dates must not hide the other tasks.
DATES_SHOWN = 3
BLOCKED_SHOWN = 5
NOTES_SHOWN = 2

Kind = Attention.Kind
_HELD = "held"
_QUIET = (_HELD, Kind.PAUSED, Kind.RECOVERED)


@dataclass
class Concern:
    kind: str
    task: Task
    detail: str
    since: datetime | None = None
    execution_id: int | None = None
    count: int = 1
    #: Of its row of attention, if it has one.
    id: int | None = None
    day: date | None = None
    #: Whether the same task and date is also late, or has a miss.
    other_kinds: list[str] = field(default_factory=list)
    #: For a workflow: the first of its steps that need attention, and how many more do.
    steps: list["Concern"] = field(default_factory=list)
    more_steps: int = 0
    #: The first of the deadlines that it puts at risk, its own too, and how many more there are.
    risks: list["Concern"] = field(default_factory=list)
    more_risks: int = 0
    #: A sentence on the tasks that wait for it.
    blocks: str = ""
    #: How many executions of other tasks are stuck, or have timed out, for the same cause.
    waiters: int = 0
    #: How many other tasks, or other dates of this one, are late for it.
    late_waiters: int = 0
    #: How many further rows of the same task are not shown.
    more_dates: int = 0
    may_acknowledge: bool = False
    buttons: list[Button] = field(default_factory=list)
    #: The latest notes on its task, or its steps, for its date.
    notes: list[Note] = field(default_factory=list)

    @property
    def is_quiet(self) -> bool:
        return self.kind in _QUIET


def concerns_of(user: Actor, rights: Rights, tag: str) -> tuple[list[Concern], int]:
    """The first rows, and how many there are."""
    folds, shown = folds_of(viewable(user)), viewable(user, tag=tag)
    if tag:
        # Whole rows are picked, so that a tagged task that is blocked still shows its cause.
        tagged = set(Task.objects.tagged(tag).values_list("pk", flat=True))
        folds = [fold for fold in folds if any(it.task_id in tagged for it in fold.entries)]
    others = _unplanned(shown) + _undelivered(user, shown)
    held, hold_count = _held(shown)
    concerns = sorted(held + _flagged(user, rights, folds) + others, key=lambda it: it.is_quiet)
    for concern in concerns:
        concern.may_acknowledge = Permission.LAUNCH in rights.of(concern.task.project_id)
    _add_actions(user, rights, [it for it in concerns if it.id and it.day])
    return concerns, len(folds) + len(others) + hold_count


def _add_actions(user: Actor, rights: Rights, concerns: list[Concern]) -> None:
    ids = [concern.execution_id for concern in concerns if concern.execution_id]
    executions = Execution.objects.light().select_related("task").in_bulk(ids)
    subjects = [Subject(it.task, it.day, executions.get(it.execution_id)) for it in concerns]
    buttons = offers_for(user, subjects, rights)
    places = [[(each.task.pk, it.day) for each in (it, *it.steps) if it.day] for it in concerns]
    notes = notes_on({place for some in places for place in some})
    for concern, subject, some in zip(concerns, subjects, places, strict=True):
        concern.buttons = buttons[subject]
        found = {note.pk: note for place in some for note in notes[place]}
        concern.notes = [found[pk] for pk in sorted(found)[-NOTES_SHOWN:]]


def _flagged(user: Actor, rights: Rights, folds: list[Fold]) -> list[Concern]:
    first = _first(folds)
    shown = ((f.head, *f.steps[:STEPS_SHOWN], *_risks(f)[:RISKS_SHOWN]) for f in first)
    concerns = _by_id(user, [each for entries in shown for each in entries])
    first = [fold for fold in first if fold.head.id in concerns]
    awaited = Wait.objects.filter(awaited__in={pk for fold in first for pk in _task_ids(fold)})
    awaited_ids = set(awaited.values_list("awaited", flat=True).distinct())
    for fold in first:
        head, concern = fold.head, concerns[fold.head.id]
        if head.kind in Attention.FAILURES:
            concern.count = sum(each.times for each in fold.own if each.kind in Attention.FAILURES)
        kinds = {each.kind for each in fold.own} - {head.kind}
        concern.other_kinds = [kind for kind in (Kind.LATE, Kind.MISSED) if kind in kinds]
        concern.steps = [concerns[it.id] for it in fold.steps[:STEPS_SHOWN] if it.id in concerns]
        concern.more_steps = len(fold.steps[STEPS_SHOWN:])
        risks = _risks(fold)
        concern.risks = [concerns[it.id] for it in risks[:RISKS_SHOWN] if it.id in concerns]
        concern.more_risks = len(risks[RISKS_SHOWN:])
        concern.waiters = sum(each.times for each in fold.waiters if each.kind != Kind.LATE)
        concern.late_waiters = sum(each.kind == Kind.LATE for each in fold.waiters)
        if head.date and not concern.is_quiet and awaited_ids & _task_ids(fold):
            blocked = blocked_by(_task_ids(fold), head.date)
            visible = blocked.only(lambda it: Permission.VIEW in rights.of(it.project_id))
            concern.blocks = visible.sentence(BLOCKED_SHOWN)
    left_out = Counter(fold.head.task_id for fold in folds)
    left_out.subtract(fold.head.task_id for fold in first)
    for fold in reversed(first):
        concerns[fold.head.id].more_dates = left_out.pop(fold.head.task_id, 0)
    return [concerns[fold.head.id] for fold in first]


def _first(folds: list[Fold]) -> list[Fold]:
    seen: Counter[int] = Counter()
    is_surplus = []
    for fold in folds:
        seen[fold.head.task_id] += 1
        is_surplus.append(seen[fold.head.task_id] > DATES_SHOWN)
    chosen = sorted(range(len(folds)), key=is_surplus.__getitem__)[:ATTENTION_ROWS]
    return [folds[index] for index in sorted(chosen)]


def _risks(fold: Fold) -> list[Entry]:
    return [each for each in (*fold.own[1:], *fold.risks) if each.kind == Kind.AT_RISK]


def _task_ids(fold: Fold) -> set[int]:
    return {each.task_id for each in (fold.head, *fold.steps[:STEPS_SHOWN])}


def _by_id(user: Actor, entries: list[Entry]) -> dict[int, Concern]:
    """A row for each entry, but for those that have been closed meanwhile."""
    rows = list(Attention.objects.filter(pk__in=[it.id for it in entries]).select_related("task"))
    texts = [
        Truncator(text).chars(400) for text in worded_for(user, [row.coded_detail for row in rows])
    ]
    return {
        row.pk: Concern(row.kind, row.task, text, row.at, row.execution_id, id=row.pk, day=row.date)
        for row, text in zip(rows, with_links(user, texts), strict=True)
    }


def _undelivered(user: Actor, shown: Q) -> list[Concern]:
    """A row for each task with undelivered reports, which shows the newest of them."""
    undelivered = (
        Message.objects.visible_to(user).undelivered().filter(shown, task__deleted_at=None)
    )
    by_task = undelivered.values("task").annotate(newest=Max("pk"), count=Count("pk"))
    counts = dict(by_task.order_by("-newest").values_list("newest", "count")[:ATTENTION_ROWS])
    newest = Message.objects.filter(pk__in=counts).select_related("task").order_by("-pk")
    return [
        Concern("undelivered", it.task, f"{it}. {it.error}", it.created_at, count=counts[it.pk])
        for it in newest
    ]


def _held(shown: Q) -> tuple[list[Concern], int]:
    """A row for each hold, which stays until it is released, and how many there are."""
    in_force = Hold.objects.filter(shown, is_lifted=False, task__deleted_at=None)
    if not (holds := list(in_force.select_related("task").order_by("-at")[:ATTENTION_ROWS])):
        return [], 0
    waiting = Execution.objects.live().filter(task__in={it.task for it in holds}, blocked_by="hold")
    counts = list(waiting.values_list("task", "business_date").annotate(Count("pk")).order_by())
    concerns = []
    for hold in holds:
        count = sum(n for pk, day, n in counts if pk == hold.task_id and hold.date in (None, day))
        waits = ngettext("%s execution waits.", "%s executions wait.", count) % f"{count:,}"
        told = [_("Held by %s.") % hold.by, waits if count else "", hold.note]
        detail = " ".join(filter(None, told))
        concerns.append(Concern(_HELD, hold.task, detail, hold.at, day=hold.date))
    return concerns, len(holds) if len(holds) < ATTENTION_ROWS else in_force.count()


def _unplanned(shown: Q) -> list[Concern]:
    broken = Schedule.objects.exclude(problem="").filter(shown, task__active=True)
    return [
        Concern("unplanned", schedule.task, schedule.problem)
        for schedule in broken.select_related("task").order_by("task")[:ATTENTION_ROWS]
    ]
