"""When launching, Run again, Resume and Stop are offered. `executions/launching.py` has them."""

from collections.abc import Callable, Iterable, Sequence

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from scheduler_site.admin.parts.offers import Offer, Subject
from tasks.db import bulk
from tasks.engine.queries import resumed_as
from tasks.models import Execution, Permission
from tasks.models.project import Actor

Rule = Callable[[Sequence[Subject], Actor], Iterable[Subject]]


def _where(applies: Callable[[Execution], object]) -> Rule:
    return lambda subjects, user: [it for it in subjects if it.execution and applies(it.execution)]


def _may_be_stopped(execution: Execution) -> bool:
    return not execution.stopped_by if execution.is_live else execution.admitted


def _may_run_again(execution: Execution) -> bool:
    return not execution.is_live and execution.task.active and execution.item is None


def _has_work_left(execution: Execution) -> bool:
    return execution.has_failed or not (execution.has_succeeded or execution.is_not_needed)


def _resumable(is_of_kind: Callable[[Execution], bool]) -> Rule:
    def applies(subjects: Sequence[Subject], user: Actor) -> list[Subject]:
        root_of = {
            subject: execution.root_id or execution.pk
            for subject in subjects
            if (execution := subject.execution) and not execution.is_live and is_of_kind(execution)
        }
        batches = bulk.batches(set(root_of.values()))
        roots = {pk for ids in batches for pk in _resumable_roots(ids, user)}
        return [subject for subject, root_id in root_of.items() if root_id in roots]

    return applies


def _resumable_roots(ids: Sequence[int], user: Actor) -> set[int]:
    """The ended workflows that have work left, and that nobody has resumed yet."""
    launchable = Execution.objects.visible_to(user, Permission.LAUNCH).filter(task__active=True)
    ended = launchable.filter(pk__in=ids, started_at__isnull=False, finished_at__isnull=False)
    has_steps = ~Q(steps=[]) | Q(pk__in=Execution.objects.filter(root__in=ids).values("root"))
    roots = list(filter(_has_work_left, ended.filter(has_steps).light()))
    found = {root.pk for root in roots}
    if found:
        found -= set(Execution.objects.live().filter(root__in=found).values_list("root", flat=True))
        found -= resumed_as(roots).keys()
    return found


def _is_item_of_root(execution: Execution) -> bool:
    return execution.item is not None and execution.parent_id == execution.root_id


def _not_launched(subjects: Sequence[Subject], user: Actor) -> list[Subject]:
    return [it for it in subjects if it.date and not it.execution and it.task.active]


_OF_ROOT = _resumable(lambda it: not it.root_id)
_OF_ITEM = _resumable(_is_item_of_root)
_OF_STEP = _resumable(lambda it: bool(it.root_id) and not _is_item_of_root(it))
_UNDONE = _where(lambda it: _may_run_again(it) and _has_work_left(it))
_DONE = _where(lambda it: _may_run_again(it) and not _has_work_left(it))

OFFERS = [
    Offer("admin:resume", _("Resume"), "resume", 20, _OF_ROOT),
    Offer("admin:resume", _("Resume the items"), "resume", 20, _OF_ITEM),
    Offer("admin:resume", _("Resume the workflow"), "resume", 20, _OF_STEP),
    Offer("admin:run_again", _("Run again"), "replay", 22, _UNDONE),
    Offer("admin:stop", _("Stop"), "stop_circle", 55, _where(_may_be_stopped), is_dangerous=True),
    Offer("admin:launch", _("Run this date"), "play_arrow", 80, _not_launched, is_for_task=True),
    Offer("admin:run_again", _("Run again"), "replay", 80, _DONE),
]
