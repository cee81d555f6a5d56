"""How a row of the Day looks and reads, alike in the timeline, the graph and the lists."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.utils import dateformat, timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from scheduler_site.templatetags.screens import LOOKS, NOT_NEEDED_LOOK, duration, word
from tasks.models import Reason, Status
from tasks.models.status import FAILURES
from tasks.outlook.day import Day, DayDeadline, DayRun, DeadlineState, Row, State, Tone

#: The tone and the icon of each state of a task, a deadline and the whole day.
STATE_LOOKS = {
    State.FAILED: ("bad", "cancel"),
    State.NOT_RUN: ("odd", "block"),
    State.RUNNING: ("info", "play_circle"),
    State.WAITING: ("plain", "hourglass_empty"),
    State.COMING: ("plain", "schedule"),
    State.DONE: ("good", "check_circle"),
    State.CLOSED: ("plain", "event_busy"),
}
_DEADLINE_LOOKS = {
    DeadlineState.MISSED: ("bad", "alarm_off"),
    DeadlineState.AT_RISK: ("bad", "alarm"),
    DeadlineState.UNKNOWN: ("warn", "help"),
    DeadlineState.ON_TRACK: ("good", "flag"),
    DeadlineState.MET: ("good", "check_circle"),
}
_VERDICT_LOOKS = {
    Tone.BAD: ("bad", "error"),
    Tone.WARNING: ("warn", "warning"),
    Tone.ON_TRACK: ("info", "trending_flat"),
    Tone.DONE: ("good", "check_circle"),
    Tone.EMPTY: ("plain", "event_available"),
}
#: Waiting is usual, and is drawn quietly. Waiting at these gates is not.
_FOR_A_PERSON = {
    "hold": (gettext_lazy("Held"), "front_hand"),
    "approval": (gettext_lazy("To approve"), "approval"),
}
#: A time that is further from now than this is given with its weekday.
_NEAR = timedelta(hours=12)


@dataclass(frozen=True, slots=True)
class Look:
    word: str
    tone: str
    icon: str


def verdict_look(day: Day) -> Look:
    return Look(str(day.tone.label), *_VERDICT_LOOKS[day.tone])


def look_of(run: DayRun) -> Look:
    if run.state == State.WAITING and run.blocked_by in _FOR_A_PERSON:
        label, symbol = _FOR_A_PERSON[run.blocked_by]
        return Look(str(label), "warn", symbol)
    if run.state == State.DONE and run.reason == Reason.NOT_NEEDED:
        return Look(str(Reason.NOT_NEEDED.label), *NOT_NEEDED_LOOK)
    if run.state == State.DONE and run.status == Status.WARNING:
        return Look(word(Status.WARNING), *LOOKS[Status.WARNING])
    return Look(str(run.state.label), *STATE_LOOKS[run.state])


def time_of(moment: datetime, now: datetime) -> str:
    local = timezone.localtime(moment)
    return f"{local:%H:%M}" if abs(moment - now) < _NEAR else dateformat.format(local, "D H:i")


def rounded(seconds: float) -> str:
    """Seconds would only feign precision in a length of minutes."""
    seconds = abs(seconds)
    return duration(round(seconds / 60) * 60 if seconds >= 60 else max(round(seconds), 1))


def margin_of(deadline: DayDeadline) -> str:
    if deadline.margin is None:
        is_silent = deadline.state in (DeadlineState.MET, DeadlineState.UNKNOWN)
        return "" if is_silent else _("no end in sight")
    if deadline.margin < 0:
        return _("%s late") % rounded(deadline.margin)
    # With time to spare, only a failure that it needs puts a deadline at risk.
    needs_repair = deadline.state == DeadlineState.AT_RISK
    words = _("%s to spare if put right now") if needs_repair else _("%s to spare")
    return words % rounded(deadline.margin)


def ending_of_day(day: Day) -> str:
    """The latest expected end is the day's only if all that is still to run has one."""
    ahead = (State.RUNNING, State.WAITING, State.COMING)
    runs = [row.run for row in day.rows if row.state in ahead]
    if count := sum(not run.expected_end and run.expected_status != Status.SKIPPED for run in runs):
        words = ngettext("no end in sight for %s task", "no end in sight for %s tasks", count)
        return words % f"{count:,}"
    end = day.expected_end
    return _("ends at about %s") % time_of(end, day.now) if end and end > day.now else ""


def timing_of(run: DayRun, now: datetime) -> str:
    """What has happened, or is expected to."""
    start, end = run.expected_start, run.expected_end
    if run.state == State.CLOSED:
        return ""
    if run.state in (State.DONE, State.FAILED, State.NOT_RUN):
        ending = _ending_of(run, now)
        if run.state != State.DONE and ending and end and end > now:
            rerun = _("%(ending)s; a rerun now would end at about %(end)s")
            return rerun % {"ending": ending, "end": time_of(end, now)}
        return ending
    if run.expected_status == Status.SKIPPED and run.reason:
        return _("to be skipped: %s") % Reason(run.reason).label.lower()
    if end is None:
        return _("no end in sight") if run.started_at else _("not expected to start")
    if run.expected_status in FAILURES:
        return _("to fail at about %s") % time_of(end, now)
    if run.state == State.RUNNING or start is None:
        return _("until about %s") % time_of(end, now) if end > now else _("due to end now")
    if (seconds := (end - start).total_seconds()) < 60:
        values = {"start": time_of(start, now), "length": rounded(seconds)}
        return _("about %(start)s, for %(length)s") % values
    return _("about %(start)s to %(end)s") % {
        "start": time_of(start, now),
        "end": time_of(end, now),
    }


def _ending_of(run: DayRun, now: datetime) -> str:
    if not run.finished_at:
        return ""
    values = {"end": time_of(run.finished_at, now)}
    if run.state == State.DONE and run.status in (*FAILURES, Status.STOPPED):
        return _("%(how)s, set to OK at %(end)s") % (values | {"how": word(run.status).lower()})
    if run.state == State.DONE and run.started_at and run.reason != Reason.NOT_NEEDED:
        length = rounded((run.finished_at - run.started_at).total_seconds())
        return _("ended %(end)s, after %(length)s") % (values | {"length": length})
    how = Reason(run.reason).label if run.reason else word(run.status or Status.SKIPPED)
    return _("%(how)s at %(end)s") % (values | {"how": how.lower()})


@dataclass(frozen=True)
class Worded:
    """A row for a template."""

    row: Row
    now: datetime

    @property
    def look(self) -> Look:
        return look_of(self.row.run)

    @property
    def timing(self) -> str:
        return timing_of(self.row.run, self.now)

    @property
    def end(self) -> str:
        run = self.row.run
        if run.finished_at:
            return time_of(run.finished_at, self.now)
        if run.expected_status == Status.SKIPPED:
            return _("to be skipped")
        if run.expected_end is None:
            return ""
        words = _("fails ~%s") if run.expected_status in FAILURES else _("ends ~%s")
        return words % time_of(run.expected_end, self.now)

    @property
    def deadline(self) -> dict[str, object]:
        if (deadline := self.row.deadline) is None:
            return {}
        # Its task may be running again, or have failed at that, after a success.
        is_past = deadline.expected_end is not None and deadline.expected_end < self.now
        is_settled = is_past or deadline.state == DeadlineState.MET
        return {
            "look": Look(str(deadline.state.label), *_DEADLINE_LOOKS[deadline.state]),
            "at": time_of(deadline.at, self.now),
            "end": deadline.expected_end and time_of(deadline.expected_end, self.now),
            "has_ended": self.row.state == State.DONE or is_settled,
            "margin": margin_of(deadline),
        }

    @property
    def is_late(self) -> bool:
        late = (DeadlineState.MISSED, DeadlineState.AT_RISK)
        return self.row.deadline is not None and self.row.deadline.state in late

    @property
    def shift(self) -> str:
        if abs(self.row.shift) < 1:
            return ""
        return (_("%s later") if self.row.shift > 0 else _("%s sooner")) % rounded(self.row.shift)

    @property
    def runs(self) -> str:
        count, failed = self.row.run_count, self.row.failure_count
        if count < 2:
            return ""
        runs = (_("at least %s runs") if self.row.is_thinned else _("%s runs")) % f"{count:,}"
        failures = _("%s failed") % f"{failed:,}"
        return f"{runs}, {failures}" if failed else runs

    @cached_property
    def remark(self) -> str:
        """The few words beside its bar."""
        parts = [self.shift, self.runs, self.row.waits_for.rstrip("."), self.timing]
        return " · ".join(filter(None, parts))
