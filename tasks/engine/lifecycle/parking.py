"""Keeps a result whose consequences, such as the next step or a report, cannot be stored.

That happens to a worker that drains on a database which a later version has migrated. Calling the
attempt an error or leaving it to be lost would run successful work again. So its execution waits,
with the result in its own row, until any worker can put that result through the lifecycle.
"""

from dataclasses import asdict

from django.db.models import QuerySet
from django.utils import timezone

from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.details import Detail, Hidden, storage, wordings
from tasks.engine.lifecycle import outcomes, transitions
from tasks.models import Execution, Status
from tasks.models.status import Phase
from tasks.models.task import GROUP
from tasks.runtime.results import Result


def park(result: Result) -> bool:
    """Hold the result in its execution's row. False if the worker no longer owns the attempt."""
    with engine_transaction():
        attempt = Execution.objects.filter(
            pk=result.execution_id,
            status=Status.RUNNING,
            attempt=result.attempt,
            worker_id=result.worker_id,
        )
        if (task := attempt.values_list("task", "task__type").first()) is None:
            return False
        task_id, task_type = task
        # A group has no status of its own until its members have run.
        has_members = task_type == GROUP or result.phase == Phase.FOR_EACH
        only_began = result.status == Status.OK and has_members
        note = wordings.PARKED(status=str(result.status))
        text, codes = storage.encode(Detail.of(note, outcomes.detail_of(result, task_id)))
        return bool(
            attempt.update(
                status=Status.WAITING,
                own_status="" if only_began else result.status,
                detail=text,
                detail_codes=codes,
                not_before=result.finished_at,
                **{name: getattr(result, name) for name in outcomes.OUTCOME_FIELDS},
                **(asdict(result.inputs) if result.inputs else {}),
            )
        )


def finish_parked() -> None:
    """Store each parked result. A failure holds up no other, and is raised at the end."""
    errors = []
    for execution_id in _parked_ids():
        try:
            _finish(execution_id)
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _parked() -> QuerySet[Execution]:
    """A claim empties `not_before`, so only `park` leaves it set on a waiting execution."""
    return Execution.objects.filter(admitted=True, status=Status.WAITING, not_before__isnull=False)


@prepared
def _parked_ids() -> QuerySet[Execution, int]:
    return _parked().values_list("pk", flat=True)


def _finish(execution_id: int) -> None:
    with engine_transaction():
        parked = _parked().filter(pk=execution_id)
        if (row := parked.first()) is None:
            return
        assert row.worker_id
        assert row.not_before
        status = row.own_status or Status.OK
        _note, *own_sentences = row.coded_detail.sentences
        detail = Detail(tuple(own_sentences))
        without_settings = detail.worded(Hidden(settings_of=frozenset([row.task_id])))
        result = Result(
            row.pk,
            row.attempt,
            row.worker_id,
            status,
            row.not_before,
            detail=str(detail),
            detail_without_settings=without_settings if detail.quoted_task_ids else None,
            may_retry=False,
            may_be_running=row.server_id is not None,
            **{name: getattr(row, name) for name in outcomes.OUTCOME_FIELDS},
        )
        parked.update(status=Status.RUNNING, own_status="", not_before=None)
        transitions.finish([result], timezone.now())
