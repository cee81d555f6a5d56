"""Which deadlines are at risk now, and what their reports say. It only reads."""

from datetime import date, datetime

from tasks.db.snapshot import snapshot
from tasks.details import Detail, TaskRef
from tasks.engine.controls.risks import Foreseen
from tasks.models import Deadline, Risk, Task
from tasks.models.attention import cause_of
from tasks.outlook import wordings
from tasks.outlook.causes import Causes
from tasks.outlook.phrases import about, time_of_day
from tasks.outlook.prediction import DeadlineOutlook
from tasks.outlook.risk.doubt import Doubt, is_suspect
from tasks.outlook.simulator import predict

#: Of a longer critical path, a report names the end.
MAX_PATH_NAMED = 30


# Without the snapshot, a run that is launched between two queries would be neither due nor live,
# and so be reported as one that never ends.
@snapshot()
def foresee(now: datetime) -> list[Foreseen]:
    """For each cause its own task comes first, and then the others by their deadlines."""
    if not (dates := _dates_to_watch(now)):
        return []
    prediction = predict(now, dates=sorted(dates))
    suspects = [each for each in prediction.deadlines if is_suspect(each, prediction)]
    if not suspects:
        return []
    causes = Causes(prediction, Task.with_deleted.defer("config", "config_secrets").in_bulk())
    doubt = Doubt(prediction, sorted(dates), causes.estimates)
    raised = set(Risk.objects.filter(is_open=True).values_list("task", "date"))
    found = [
        _foreseen(each, causes)
        for each in sorted(suspects, key=lambda each: (each.at, each.task_id))
        if each.task_id in causes.tasks
        and each.date <= causes.tasks[each.task_id].business_days.date_of(now)
        and doubt.calls_for_warning(each, (each.task_id, each.date) in raised)
    ]
    return sorted(found, key=lambda each: each.cause != cause_of(each.task_id, each.date))


def _dates_to_watch(now: datetime) -> set[date]:
    """The present dates, and an earlier one whose deadline lies past the end of its day."""
    timed = Task.objects.filter(active=True, deadline__isnull=False)
    kinds = {
        task.business_days for task in timed.only("time_zone", "day_starts", "project_day_starts")
    }
    ahead = Deadline.objects.filter(is_met=None, at__gt=now, task__in=timed)
    return {*(days.date_of(now) for days in kinds), *ahead.values_list("date", flat=True)}


def _foreseen(deadline: DeadlineOutlook, causes: Causes) -> Foreseen:
    zone, cause = causes.tasks[deadline.task_id].zone, causes.of(deadline)
    blamed, why = (cause.run, cause.sentence) if cause else (deadline, Detail())
    time = time_of_day(deadline.at, zone)
    if deadline.expected_end is None:
        sentences = [wordings.NEVER_ENDS(time=time), why]
    else:
        end = time_of_day(deadline.expected_end, zone)
        if deadline.failed:
            sentences = [why, wordings.IF_PUT_RIGHT(end=end, time=time)]
        elif not deadline.at_risk:
            sentences = [wordings.ENDS_NARROWLY(end=end, time=time), why]
        else:
            sentences = [
                wordings.ENDS_LATE(end=end, length=about(deadline.margin or 0), time=time),
                why,
            ]
    path = [run.task_id for run in causes.path_of(deadline)]
    if len(ids := list(dict.fromkeys([*path, deadline.task_id]))) > 1:
        wording = wordings.END_OF_PATH if len(ids) > MAX_PATH_NAMED else wordings.CRITICAL_PATH
        named = [TaskRef(pk, causes.tasks[pk].name) for pk in ids[-MAX_PATH_NAMED:]]
        sentences.append(wording(chain=named))
    detail = Detail.of(*sentences)
    return Foreseen(deadline.task_id, deadline.date, detail, cause_of(blamed.task_id, blamed.date))
