"""What must be known of a launch after its execution is pruned, so that nothing runs twice.

A request with a key may be sent again, and a workflow may be resumed long after an earlier Resume
or Run again has done some of its work.
"""

from collections.abc import Collection
from datetime import date, datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from tasks.engine.days import record
from tasks.engine.lifecycle import resumption
from tasks.models import Execution, PrunedLaunch

#: The prefix of the launch key of a request that its sender may repeat.
REQUEST = "request:"
KEYS_KEPT = timedelta(days=1)

_ENDING = (
    *("status", "reason", "failed_step", "exit_code", "attempt", "trigger", "launched_by"),
    *("target", "due_at", "started_at", "finished_at", "business_date", "variant", "purpose"),
    "set_ok_by",
)


def remember(root_ids: Collection[int], now: datetime) -> None:
    """Store what must outlive these workflows. Call this before deleting them."""
    record.keep_plans(Execution.objects.filter(Q(pk__in=root_ids) | Q(root__in=root_ids)))
    is_repair = Q(origin_id__isnull=False) | Q(resumed_from_id__isnull=False)
    roots = Execution.objects.filter(is_repair | Q(launch_key__startswith=REQUEST), pk__in=root_ids)
    PrunedLaunch.objects.bulk_create(_record_of(root, now) for root in roots.defer("result"))


def recall(launch: str) -> Execution | None:
    """The execution as far as it is remembered, without its task. It is not stored."""
    pruned = PrunedLaunch.objects.filter(launch=launch).order_by("execution_id").first()
    if pruned is None:
        return None
    execution = Execution(pk=pruned.execution_id, given=pruned.given, **pruned.ending)
    for name in ("due_at", "started_at", "finished_at"):
        setattr(execution, name, (text := pruned.ending[name]) and datetime.fromisoformat(text))
    # What an earlier version pruned has no date.
    day = pruned.ending.get("business_date")
    execution.business_date = date.fromisoformat(day) if day else None
    execution.is_pruned, execution.detail = True, "Its record has been pruned."
    return execution


def expired(now: datetime) -> QuerySet[PrunedLaunch]:
    """The records that are older than `KEYS_KEPT`, and have no workflow left to resume."""
    return PrunedLaunch.objects.filter(
        ~Exists(Execution.objects.filter(pk=OuterRef("origin_id"))),
        ~Exists(Execution.objects.filter(origin_id=OuterRef("origin_id"))),
        pruned_at__lt=now - KEYS_KEPT,
    )


def _record_of(root: Execution, now: datetime) -> PrunedLaunch:
    # A resumption that an earlier version launched has no `origin_id`.
    origin_id = root.origin_id or root.resumed_from_id
    return PrunedLaunch(
        launch=root.launch,
        execution_id=root.pk,
        pruned_at=now,
        given=root.given,
        ending={name: getattr(root, name) for name in _ENDING},
        origin_id=origin_id,
        origin_path=root.origin_path or [],
        plan=resumption.plan_after(root) if origin_id else {},
    )
