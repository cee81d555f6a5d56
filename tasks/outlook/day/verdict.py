"""The day in one line: how much is done, and the one thing that matters most."""

from collections.abc import Sequence
from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from tasks.models import Reason, Status
from tasks.models.status import FAILURES
from tasks.outlook.day.values import Day, DayDeadline, DeadlineState, Row, State, Tone
from tasks.outlook.phrases import about, listed, time_of_day
from tasks.outlook.prediction import Assumed

#: Gates that only a person opens, and which a prediction takes to open now.
_NEEDS_A_PERSON = ("hold", "approval")
_STILL_TO_END = (State.RUNNING, State.WAITING, State.COMING)


def judge(day: Day) -> tuple[str, Tone]:
    if not day.total:
        if day.left_out:
            return _("Nothing is known of this date."), Tone.WARNING
        return _("Nothing is due on this date."), Tone.EMPTY
    broken, blamed = _of_broken_deadlines(day)
    bad = [*broken, *_of_undone_work(day, blamed)]
    is_over = day.counts[State.DONE] == day.total
    standstill = _of_standstill(day)
    doubts = [*standstill, *_of_doubts(day)]
    clauses = [_("%(done)s of %(all)s done") % _numbers(day.counts[State.DONE], day.total)]
    if bad or standstill:
        clauses += [*bad, *standstill] if bad else doubts
    else:
        clauses += [*doubts, _of_good_news(day, is_over, has_doubts=bool(doubts))]
    tone = Tone.DONE if is_over else Tone.ON_TRACK
    return "; ".join(
        filter(None, clauses)
    ) + ".", Tone.BAD if bad else Tone.WARNING if doubts else tone


def _numbers(done: int, total: int) -> dict[str, str]:
    return {"done": f"{done:,}", "all": f"{total:,}"}


def _of_broken_deadlines(day: Day) -> tuple[list[str], int | None]:
    """The clauses, and the id of the task that they give as the cause."""
    broken = [
        (row, due)
        for row in day.deadlines
        if (due := row.deadline) and due.state in (DeadlineState.MISSED, DeadlineState.AT_RISK)
    ]
    if not broken:
        return [], None
    # First what the what-if was asked about, and then what can still be saved.
    row, due = min(broken, key=lambda it: (not it[1].is_broken_by_what_if, not it[0].is_at_risk))
    clause = _of_deadline(row, due, is_supposed=bool(day.what_if))
    if due.because:
        clause = _("%(what)s, because %(why)s") % {"what": clause, "why": due.because}
    if not (more := len(broken) - 1):
        return [clause], due.cause_id
    others = ngettext(
        "%s more deadline is missed or at risk", "%s more deadlines are missed or at risk", more
    )
    return [clause, others % f"{more:,}"], due.cause_id


def _of_deadline(row: Row, due: DayDeadline, is_supposed: bool) -> str:
    margin = due.margin
    if due.state == DeadlineState.MISSED:
        template = _("%(task)s has missed %(time)s")
        if row.state == State.DONE and margin is not None and margin < 0:
            template = _("%(task)s missed %(time)s by %(length)s")
    elif margin is not None and margin >= 0:
        template = _("%(task)s may miss %(time)s")
    elif margin is None:
        template = _("%(task)s will miss %(time)s")
        if is_supposed:
            template = _("%(task)s would miss %(time)s")
    elif is_supposed:
        template = _("%(task)s would miss %(time)s by about %(length)s")
    else:
        template = _("%(task)s will miss %(time)s by about %(length)s")
    time = time_of_day(due.at, row.task.zone)
    return template % {"task": row.task.name, "time": time, "length": about(margin or 0)}


def _of_undone_work(day: Day, blamed: int | None) -> list[str]:
    """What did not run is mostly what a failure has cancelled, so it is told only without one."""
    rows, template = _innermost(day, State.FAILED), _("%s failed")
    if not rows:
        rows = [row for row in _innermost(day, State.NOT_RUN) if not _was_chosen(row)]
        template = _("%s did not run")
    untold = [row for row in rows if row.task.pk != blamed]
    return [template % _first_of(untold)] if untold else []


def _of_standstill(day: Day) -> list[str]:
    """The prediction takes these to end now. Until they do, no margin means anything."""
    if day.is_on_standby and any(row.state in _STILL_TO_END for row in day.rows):
        return [_("nothing starts during the standby")]
    if stranded := [row for row in day.rows if Assumed.WORKER_STARTS in row.assumed]:
        return [_("no worker is alive to run %s") % _first_of(stranded)]
    if away := [row for row in day.rows if row.is_out_of_touch]:
        return [ngettext("%s is out of touch", "%s are out of touch", len(away)) % _first_of(away)]
    return []


def _of_doubts(day: Day) -> list[str]:
    clauses = []
    if chosen := [row for row in day.rows if row.state == State.NOT_RUN]:
        clauses.append(_("%s did not run") % _first_of(chosen))
    if recovered := [row for row in day.rows if row.failure_count]:
        clauses.append(_("an earlier run of %s failed") % _first_of(recovered))
    if held := [row for row in day.rows if row.run.blocked_by in _NEEDS_A_PERSON]:
        waits = ngettext("%s waits for a person", "%s wait for a person", len(held))
        clauses.append(waits % _first_of(held))
    if held := [row for row in day.rows if row.will_be_held]:
        clauses.append(ngettext("%s is on hold", "%s are on hold", len(held)) % _first_of(held))
    if day.is_cut_off:
        clauses.append(_("there is too much to predict the rest"))
    elif doomed := [row for row in day.rows if _is_expected_to_stay_undone(row)]:
        template = _("%s would not be done") if day.what_if else _("%s will not be done")
        clauses.append(template % _first_of(doomed))
    return clauses


def _of_good_news(day: Day, is_over: bool, has_doubts: bool) -> str:
    deadlines = [(row, due) for row in day.deadlines if (due := row.deadline)]
    row, due = deadlines[0] if deadlines else (None, None)
    if row and due and due.state == DeadlineState.ON_TRACK and due.margin is not None:
        template = _("%(task)s should make %(time)s with about %(length)s to spare")
        if day.what_if:
            template = _("%(task)s would make %(time)s with about %(length)s to spare")
        time = time_of_day(due.at, row.task.zone)
        return template % {"task": row.task.name, "time": time, "length": about(due.margin)}
    if is_over:
        return _("every deadline was met") if deadlines else ""
    end: datetime | None = day.expected_end
    if end is None or end < day.now or has_doubts:
        return ""
    return _("the rest should be done by %s") % time_of_day(end, timezone.get_current_timezone())


def _innermost(day: Day, state: State) -> list[Row]:
    """A step stands for the workflow that it made fail."""
    rows = [row for row in day.rows if row.state == state]
    workflows = {row.workflow_id for row in rows}
    return [row for row in rows if row.task.pk not in workflows]


def _was_chosen(row: Row) -> bool:
    return row.run.status == Status.STOPPED or row.run.reason in (Reason.PAUSED, Reason.INACTIVE)


def _is_expected_to_stay_undone(row: Row) -> bool:
    run = row.run
    if row.state not in _STILL_TO_END:
        return False
    if run.expected_status == Status.SKIPPED:
        return run.reason not in (Reason.NOT_NEEDED, Reason.OVERLAP)
    return run.expected_status is None or run.expected_status in FAILURES


def _first_of(rows: Sequence[Row]) -> str:
    return listed([row.task.name for row in rows], most=1)
