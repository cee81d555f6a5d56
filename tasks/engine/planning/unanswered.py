"""What becomes of a request for approval that nobody answers: `within` ends it, or else someone is
told, once.
"""

from datetime import datetime

from django.db.models import QuerySet
from django.utils.translation import gettext_noop as _

from calendars.zones import format_moment
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.db.timed_checks import in_batches
from tasks.details import Detail, Wording
from tasks.engine.lifecycle import propagation, records, transitions
from tasks.engine.queue.gates.approval import why_waiting
from tasks.models import Approval, Status

UNANSWERED = Wording("unanswered", _("Nobody had approved it by {time}."))


def _end_or_report(ids: list[int], now: datetime) -> None:
    requests = Approval.objects.in_bulk(ids)
    Approval.objects.filter(pk__in=requests).update(overdue_at=None)
    timed_out, stuck = {}, []
    for row in propagation.locked().filter(pk__in=requests, status=Status.QUEUED):
        request = requests[row.pk]
        why = UNANSWERED(time=format_moment(request.overdue_at, row.task.zone))
        request.execution = row
        if request.has_run_out(now):
            timed_out[row] = why
        else:
            stuck.append((row, Detail.of(why, why_waiting(row))))
    records.note_stuck(stuck, now)
    transitions.time_out_waits(timed_out, now)


@prepared
def _overdue(now: datetime) -> QuerySet[Approval, int]:
    overdue = Approval.objects.filter(overdue_at__lte=now).order_by("overdue_at")
    return overdue.values_list("pk", flat=True)[: bulk.BATCH]


CHECK = in_batches(_overdue, _end_or_report)
