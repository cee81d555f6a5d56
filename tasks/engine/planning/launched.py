"""Keeps the planner from launching a due time that has an execution already."""

from collections import defaultdict
from datetime import timedelta

from django.db.models import Q

from tasks.engine.lifecycle import propagation
from tasks.models import Execution, Trigger
from tasks.models.status import Purpose, Variant

#: Only a due time that is planned later than this is checked against launches by hand.
_BY_HAND_CHECK_AFTER = timedelta(seconds=2)


def not_launched_yet(new: list[Execution]) -> list[Execution]:
    """Drop the due times launched before, which a calendar edit or a rewind can bring back."""
    known = dict(propagation.ids_by_key([draft.launch_key for draft in new]))
    return _not_launched_by_hand([draft for draft in new if draft.launch_key not in known])


def _not_launched_by_hand(new: list[Execution]) -> list[Execution]:
    """Drop the due times that someone launched after an outage, before a worker caught up."""
    late = [
        draft
        for draft in new
        if draft.is_live and draft.created_at - draft.due_at > _BY_HAND_CHECK_AFTER
    ]
    if not late:
        return new
    by_hand = Execution.objects.exclude(variant__in=Variant.values).filter(
        Q(trigger=Trigger.BACKFILL) | Q(trigger=Trigger.MANUAL, purpose=Purpose.REPAIR),
        task__in={draft.task_id for draft in late},
        parent=None,
        due_at__gte=min(draft.due_at for draft in late),
        stopped_by="",
    )
    launched = defaultdict(list)
    for row in by_hand.only("task", "due_at", "trigger", "given", "variant", "origin_path"):
        # A step that was run again has its workflow's due time, not one of its own task's.
        if not row.origin_path:
            launched[row.task_id, row.due_at].append(row)
    # A skip is kept, since its record may cover further due times.
    return [
        draft
        for draft in new
        if not draft.is_live
        or not any(_covers(row, draft) for row in launched[draft.task_id, draft.due_at])
    ]


def _covers(launched: Execution, draft: Execution) -> bool:
    if launched.trigger == Trigger.BACKFILL:
        return bool(launched.given == draft.given)
    # Whoever launched it for its date may have changed the values.
    return launched.variant == draft.variant
