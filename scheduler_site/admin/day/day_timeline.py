"""The Day as a timeline: its scale, the order of its rows, and the marks on each row's track."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any

from django.utils import dateformat, timezone
from django.utils.html import format_html_join
from django.utils.translation import gettext as _

from scheduler_site.admin.day.day_hold_ups import causes_of, needs_attention
from scheduler_site.admin.day.day_words import Worded, look_of, margin_of
from scheduler_site.admin.parts.filters import Page
from tasks.models.status import FAILURES
from tasks.outlook.day import Day, DayRun, Row, State

ROWS_A_PAGE = 200
#: In a longer list, what runs is moved up and what is done is moved to the end.
_ROWS_IN_VIEW = 40
_MOST_TICKS = 10
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)
_SHORTEST = timedelta(minutes=5)
_AROUND_NOW = timedelta(hours=1)
#: In percent of a track on a laptop: a letter of a remark, and the least room that is of use.
_LETTER = 0.85
_LEAST_ROOM = 12

#: A mark's classes, and its left and right edges in percent.
Mark = tuple[str, float, float]


@dataclass(frozen=True)
class Scale:
    start: datetime
    end: datetime

    def place(self, moment: datetime) -> float:
        """In percent of the track. What lies outside is put at the edge."""
        start, end = self.start.timestamp(), self.end.timestamp()
        return round(min(max(100 * (moment.timestamp() - start) / (end - start), 0), 100), 2)

    def touches(self, start: datetime, end: datetime) -> bool:
        return start <= self.end and end >= self.start

    def ticks(self) -> list[tuple[float, str]]:
        """At round times of the clock, also on a day on which it changes."""
        minutes = (self.end - self.start).total_seconds() / 60 / _MOST_TICKS
        in_days = 1440 * (int(minutes // 1440) + 1)
        step = timedelta(minutes=next((n for n in _TICK_MINUTES if n >= minutes), in_days))
        at = timezone.localtime(self.start).replace(hour=0, minute=0, second=0, microsecond=0)
        ticks = {}
        while at < self.end:
            if at >= self.start:
                shown = timezone.localtime(at.astimezone(UTC))
                pattern = "H:i" if shown.hour or shown.minute else "D j"
                ticks[self.place(at)] = dateformat.format(shown, pattern)
            at += step
        # A label at the very end would be cut off.
        return [(place, label if place < 94 else "") for place, label in ticks.items()]


def scale_of(day: Day, rows: Sequence[Row], span: str) -> Scale:
    """Without a span it fits the batch, so that an hourly task does not squeeze the night."""
    if span == "now":
        return Scale(day.now - _AROUND_NOW, day.now + _AROUND_NOW)
    linked = {pk for edge in day.edges for pk in (edge.source, edge.target)}
    batch = [row for row in rows if row.deadline or row.task.pk in linked]
    moments = [at for row in (rows if span else batch or rows) for at in _moments(row)]
    if span or not moments:
        moments += [day.starts_at, day.ends_at]
    start, end = min(moments).astimezone(UTC), max(moments).astimezone(UTC)
    # Now belongs in the picture if that costs little of its width.
    if start - (end - start) / 4 <= day.now <= end + (end - start) / 4:
        start, end = min(start, day.now), max(end, day.now)
    length = max(end - start, _SHORTEST)
    return Scale(start - length / 50, start + length + length / 20)


def _moments(row: Row) -> Iterator[datetime]:
    for run in row.runs if row.state != State.CLOSED else ():
        yield run.started_at or run.expected_start or run.due_at
        yield run.expected_end or run.finished_at or run.due_at
    if row.deadline:
        yield row.deadline.at


def _marks_of(run: DayRun, now: datetime) -> Iterator[tuple[str, datetime, datetime]]:
    """A wait is a dotted line. What has happened is a solid bar, and the rest a hollow one."""
    if run.state == State.CLOSED:
        return
    tone, is_live = look_of(run).tone, run.state in (State.RUNNING, State.WAITING)
    start = run.started_at or run.expected_start or run.finished_at or run.expected_end
    if (waits_until := start or (now if is_live else run.due_at)) > run.due_at:
        yield "dl-waited", run.due_at, waits_until
    if began := run.started_at or run.finished_at:
        yield f"dl-bar dl-{tone}", began, run.finished_at or now
    if run.expected_end and run.expected_end > now:
        if run.expected_status in FAILURES:
            tone = "bad"
        elif not is_live:
            tone = "plain"
        yield (
            f"dl-bar dl-expected dl-{tone}",
            max(run.expected_start or run.expected_end, now),
            run.expected_end,
        )


def _track(worded: Worded, scale: Scale, before: Row | None, blame: str) -> dict[str, Any]:
    """`before` is the row above it on the critical path. `blame` is what it did to a deadline."""
    row, now = worded.row, worded.now
    spans = [mark for run in row.runs for mark in _marks_of(run, now)]
    start = row.run.started_at or row.run.expected_start
    if before and start and (handed := before.run.expected_end) and handed <= start:
        spans.append(("dl-handover", handed, start))
    if deadline := row.deadline:
        if deadline.expected_end and deadline.expected_end > deadline.at:
            spans.append(("dl-overdue", deadline.at, deadline.expected_end))
        spans.append((f"dl-due dl-{'bad' if worded.is_late else 'good'}", deadline.at, deadline.at))
    marks = [(kind, scale.place(a), scale.place(b)) for kind, a, b in spans if scale.touches(a, b)]
    letters = len(blame) + len(worded.remark) + (len(margin_of(deadline)) + 3 if deadline else 0)
    is_later = bool(spans) and min(start for _kind, start, _end in spans) > scale.end
    return {
        "worded": worded,
        "blame": blame,
        "marks": format_html_join(
            "",
            '<i class="{}" style="left:{}%;width:{}%"></i>',
            ((kind, left, round(right - left, 2)) for kind, left, right in marks),
        ),
        "remark_style": "right:0" if is_later else _place_for_remark(marks, letters),
    }


def _place_for_remark(marks: Sequence[Mark], letters: int) -> str:
    """After the bars if there is room before the deadline's flag, else in the widest gap."""
    bars = [mark for mark in marks if mark[0].startswith("dl-bar")] or [("", 0, 0)]
    first, last = min(mark[1] for mark in bars), max(mark[2] for mark in bars)
    flags = [left for kind, left, _right in marks if kind.startswith("dl-due")]
    flag_after = min((at for at in flags if at > last), default=100)
    flag_before = max((at for at in flags if at < first), default=first)
    gaps = [("left", last, flag_after - last), ("right", 100 - flag_before, flag_before)]
    gaps.insert(1, ("left", flag_after, 100 - flag_after))
    roomy = (gap for gap in gaps if gap[2] >= letters * _LETTER + 2)
    side, offset, room = next(roomy, max(gaps, key=lambda gap: gap[2]))
    # A row that is full of runs has its remark on top of the first of them.
    if room < _LEAST_ROOM:
        side, offset, room = "left", 0, 100
    return f"{side}:{offset:.2f}%;max-width:calc({room:.2f}% - .75rem)"


def timeline(day: Day, rows: Sequence[Row], span: str, page_number: int) -> dict[str, Any]:
    """The critical path first, then what needs attention, then each project in order of start."""
    path = {pk: place for place, pk in enumerate(day.critical_path)}
    if len(path) < 2:
        path = {}
    is_long = len(rows) > _ROWS_IN_VIEW

    def section(row: Row) -> tuple[int, str]:
        if row.task.pk in path:
            return 0, _("Critical path")
        if needs_attention(row):
            return 1, _("Needs attention")
        if is_long and row.state == State.RUNNING:
            return 2, _("Running")
        if is_long and row.state in (State.DONE, State.CLOSED):
            return 4, _("%s: done") % row.task.project.name
        return 3, row.task.project.name

    ordered = sorted(rows, key=lambda row: (section(row), path.get(row.task.pk, 0)))
    # A live refresh can leave fewer pages than there were.
    page_number = min(page_number, max(-(-len(ordered) // ROWS_A_PAGE), 1))
    end = page_number * ROWS_A_PAGE
    page = Page(ordered[end - ROWS_A_PAGE : end], page_number, len(ordered) > end)
    scale = scale_of(day, rows, span)
    sections, causes = [], causes_of(day)
    for (rank, title), alike in groupby(page.rows, key=section):
        tracks = []
        above: Row | None = None
        for row in alike:
            if above and not (rank == 0 and path[row.task.pk] == path[above.task.pk] + 1):
                above = None
            # A failure or a risk of its own already stands out.
            blame = "" if needs_attention(row) else causes.get(row.task.pk, "")
            tracks.append(_track(Worded(row, day.now), scale, above, blame))
            above = row
        sections.append({"title": title, "is_path": rank == 0, "tracks": tracks})
    return {
        "page": page,
        "sections": sections,
        "ticks": scale.ticks(),
        "zone": timezone.localtime(scale.start).tzname(),
        "now": scale.place(day.now),
        "shows_now": scale.touches(day.now, day.now),
    }
