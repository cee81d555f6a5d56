"""Keeps two people from each launching the same work.

Their requests have different keys, and the first execution may have ended before the second
request comes. So a dialog says when it was opened, and what has happened since counts against it.
"""

from datetime import datetime

from django.db.models import Q
from django.utils.translation import gettext as _

from tasks.details import Detail
from tasks.errors import Refused
from tasks.models import Execution, Reason, Standing, Status
from tasks.models.status import Variant


def refuse_if_overtaken(new: Execution, seen_at: datetime | None) -> None:
    """Call it in the transaction that has launched `new`, which a refusal then rolls back.

    A program's request has no `seen_at`, and is never refused.
    """
    if seen_at is None:
        return
    is_recent = Q(created_at__gt=seen_at) | Q(set_ok_at__gt=seen_at)
    related = Q(task=new.task_id, business_date=new.date)
    if new.origin_id:
        related |= Q(origin_id=new.origin_id)
    others = Execution.objects.without_items().filter(related)
    did_nothing = Q(status=Status.SKIPPED) & ~Q(reason=Reason.NOT_NEEDED)
    found = others.filter(is_recent | Q(finished_at=None, stopped_by="")).exclude(did_nothing)
    for other in found.defer("result", "steps", "resume_plan", "outputs").order_by("-pk"):
        if other.launch != new.launch and (why := _how_it_overtook(other, new, seen_at)):
            raise _refusal(why)
    # With `log: failures`, the record is all that a success leaves.
    if (standing := _success_of(new)) and standing.finished_at > seen_at:
        raise _refusal(_("It has succeeded meanwhile, as execution %d.") % standing.execution_id)


def earlier_success(new: Execution) -> Detail:
    """A warning, if the work of this new execution is done already."""
    if (standing := _success_of(new)) is None:
        return Detail()
    text = _("That work is done already, by execution %d. This does it once more.")
    return Detail.of(text % standing.execution_id)


def _how_it_overtook(other: Execution, new: Execution, seen_at: datetime) -> str:
    is_same = other.task_id == new.task_id and _is_same_work(other, new)
    if is_same and other.set_ok_at and other.set_ok_at > seen_at:
        values = {"by": other.set_ok_by, "id": other.pk, "at": _clock(other.set_ok_at, new)}
        return _("%(by)s set execution %(id)d to OK at %(at)s.") % values
    if other.created_at > seen_at and (is_same or _overlaps(other, new)):
        values = {"by": other.launched_by, "id": other.pk, "at": _clock(other.created_at, new)}
        # A step's `launched_by` names its parent's task, which may be hidden.
        if other.parent_id or not other.launched_by:
            return _("This was launched at %(at)s, as execution %(id)d.") % values
        return _("%(by)s launched this at %(at)s, as execution %(id)d.") % values
    # A plain launch beside one that the user could see is for `overlap` to judge.
    if is_same and other.is_live and new.purpose:
        return _("This is under way already, as execution %d.") % other.pk
    return ""


def _is_same_work(one: Execution, other: Execution) -> bool:
    if one.work_key == other.work_key:
        return True
    # The due time of a launch by hand is only the time of day at which it was asked for.
    are_by_hand = one.variant == other.variant == Variant.BY_HAND
    return are_by_hand and (one.given, one.target) == (other.given, other.target)


def _overlaps(one: Execution, other: Execution) -> bool:
    """Whether they repair one workflow, and the part that one repeats is within the other's."""
    if not one.origin_id or one.origin_id != other.origin_id or one.target != other.target:
        return False
    steps = zip(one.origin_path or (), other.origin_path or (), strict=False)
    return all(mine == theirs for mine, theirs in steps)


def _success_of(new: Execution) -> Standing | None:
    rows = Standing.objects.filter(task=new.task_id, date=new.date, key=new.work_key)
    return rows.filter(outcome=Standing.Outcome.SUCCEEDED).defer("outputs").first()


def _clock(at: datetime, new: Execution) -> str:
    return f"{at.astimezone(new.task.zone):%H:%M:%S %Z}"


def _refusal(why: str) -> Refused:
    advice = _("Nothing was launched. To run it once more, open this anew when that has ended.")
    return Refused(f"{why} {advice}")
