"""The Day: is it done, what holds it up, and will it make its deadlines?"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from scheduler_site import demo
from scheduler_site.admin.day.day_filter import SPANS, DayFilter
from scheduler_site.admin.day.day_graph import graph
from scheduler_site.admin.day.day_hold_ups import causes_of, hold_ups
from scheduler_site.admin.day.day_timeline import timeline
from scheduler_site.admin.day.day_words import (
    STATE_LOOKS,
    Look,
    Worded,
    ending_of_day,
    look_of,
    time_of,
    timing_of,
    verdict_look,
)
from scheduler_site.admin.parts.execution_links import with_links
from scheduler_site.admin.parts.lookups import task_for
from scheduler_site.admin.parts.offers import Subject, offers_for
from scheduler_site.admin.parts.pages import dialog, live_page
from scheduler_site.templatetags import screens
from tasks.models import Execution, Note
from tasks.models.project import Actor
from tasks.outlook.day import Day, Row, State, day_for
from tasks.readers import reword_for

#: The rows of each card above the timeline, and of each list in a task's dialog.
_CARD_ROWS = 3
_DIALOG_ROWS = 12
#: Each refresh simulates the day, so a large one is refreshed less often.
_REFRESH_SECONDS = 5
_ROWS_A_SECOND = 100
_BAR_ORDER = [State.DONE, State.FAILED, State.NOT_RUN, State.RUNNING, State.WAITING, State.COMING]


def _with_actions(user: Actor, day: Day, rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Each row with its execution unless that is pruned, why it stands so, and its buttons."""
    stored = Execution.objects.visible_to(user).light().select_related("task__state")
    executions = stored.in_bulk([row.run.execution_id for row in rows if row.run.execution_id])
    reword_for(user, list(executions.values()))
    subjects, reasons, causes = [], [], causes_of(day)
    for row in rows:
        execution = executions.get(row.run.execution_id)
        subjects.append(Subject.of(execution) if execution else Subject(row.task, day.date))
        has_ended = execution is not None and execution.finished_at is not None
        reason = screens.message(execution) if execution and has_ended else row.waits_for
        reasons.append(reason or capfirst(causes.get(row.task.pk, "")))
    offers = offers_for(user, subjects)
    return [
        {
            "worded": Worded(row, day.now),
            "execution": subject.execution,
            "why": why,
            "buttons": offers.get(subject, []),
        }
        for row, subject, why in zip(rows, subjects, with_links(user, reasons), strict=True)
    ]


def _notes(day: Day, rows: Sequence[Row]) -> list[tuple[Note, Row]]:
    by_id = {row.task.pk: row for row in rows}
    notes = Note.objects.filter(date=day.date).order_by("-pk")
    return [(note, by_id[note.task_id]) for note in notes if note.task_id in by_id]


def _address(request: HttpRequest, day: Day) -> dict[str, Any]:
    """The address's values with the date pinned, and only the what-ifs that were applied."""
    query = request.GET.copy()
    query["date"] = day.date.isoformat()
    query.setlist("what_if", day.what_if)
    for name in [name for name in query if not query.get(name)]:
        del query[name]
    return {"query": query, "query_text": query.urlencode()}


def day_page(request: HttpRequest) -> HttpResponse:
    form = DayFilter(request)
    day = form.day()
    chosen, rows, counts = form.chosen, form.rows_of(day), day.counts
    holding, deadlines = hold_ups(day), day.deadlines
    # What a what-if breaks comes first, since that is the question.
    deadlines.sort(key=lambda row: not (row.deadline and row.deadline.is_broken_by_what_if))
    shown_deadlines = max(_CARD_ROWS, min(len(day.would_break), _DIALOG_ROWS))
    context = {
        "title": _("Day"),
        "form": form,
        "chosen": chosen,
        **_address(request, day),
        "day": day,
        "day_before": (day.date - timedelta(days=1)).isoformat(),
        "day_after": (day.date + timedelta(days=1)).isoformat(),
        "refresh_seconds": _REFRESH_SECONDS + len(day.rows) // _ROWS_A_SECOND,
        "verdict": verdict_look(day),
        "demo_step": demo.next_step(day),
        "counts": [
            (state, Look(str(state.label), *STATE_LOOKS[state]), counts[state])
            for state in (*_BAR_ORDER, State.CLOSED)
            if counts[state] or state == chosen.get("show")
        ],
        "now": time_of(day.now, day.now),
        "ends": ending_of_day(day),
        "what_ifs": [(each, [it for it in day.what_if if it != each]) for each in day.what_if],
        "hold_ups": _with_actions(request.user, day, holding[:_CARD_ROWS]),
        "more_hold_ups": max(len(holding) - _CARD_ROWS, 0),
        "deadlines": [Worded(row, day.now) for row in deadlines[:shown_deadlines]],
        "deadline_count": len(deadlines),
        "late_count": sum(Worded(row, day.now).is_late for row in deadlines),
        "notes": _notes(day, day.rows),
        "row_count": len(rows),
        "spans": SPANS,
    }
    if "view" in chosen:
        context["graph"] = graph(day, rows, chosen.get("around"))
    else:
        context["timeline"] = timeline(day, rows, chosen.get("span", ""), chosen.get("page", 1))
    return live_page(request, "day", context)


def day_summary(request: HttpRequest) -> HttpResponse:
    """The verdict, which the dashboard asks for apart, so that it never waits for a simulation."""
    day = day_for(request.user)
    context = {"day": day, "verdict": verdict_look(day), "is_demo": bool(demo.next_step(day))}
    return render(request, "screens/day/summary.html", context)


def day_task(request: HttpRequest, pk: int) -> HttpResponse:
    """One task on the date, with what can be done about it."""
    task = task_for(request, pk)
    day = DayFilter(request).day()
    by_id = {row.task.pk: row for row in day.rows}
    address = _address(request, day)
    context = {
        "title": _("%(task)s for %(date)s") % {"task": task.name, "date": screens.day(day.date)},
        "task": task,
        **address,
        "next": f"{reverse('admin:day')}?{address['query_text']}",
    }
    if row := by_id.get(pk):

        def listed(title: str, ids: Sequence[int]) -> dict[str, Any]:
            undone_first = sorted(ids, key=lambda each: by_id[each].state == State.DONE)
            shown = [Worded(by_id[each], day.now) for each in undone_first[:_DIALOG_ROWS]]
            return {"title": title, "rows": shown, "more": len(ids) - len(shown)}

        others = [each for each in day.what_if if each.rpartition("=")[0] != task.name]
        context |= _with_actions(request.user, day, [row])[0] | {
            "neighbours": [
                listed(_("Comes after"), [edge.source for edge in day.edges if edge.target == pk]),
                listed(_("Followed by"), [edge.target for edge in day.edges if edge.source == pk]),
            ],
            "runs": [
                (time_of(run.due_at, day.now), look_of(run), timing_of(run, day.now))
                for run in row.runs
            ],
            "notes": _notes(day, [row]),
            "what_ifs": [
                (label, [*others, f"{task.name}={change}"])
                for change, label in [
                    ("+15m", _("15 min longer")),
                    ("+1h", _("1 h longer")),
                    ("fail", _("It fails")),
                ]
                if row.state in (State.RUNNING, State.WAITING, State.COMING)
            ],
        }
    return dialog(request, "day_task", context)
