"""A task's page, its answer to "Why didn't it run?", and its revisions."""

from datetime import date, time
from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from calendars.timetable import DueTime
from scheduler_site import passing_over
from scheduler_site.admin.executions.history import search
from scheduler_site.admin.parts.changes import revision_diff
from scheduler_site.admin.parts.execution_links import with_links
from scheduler_site.admin.parts.filters import PagedForm, page_of
from scheduler_site.admin.parts.lookups import task_for
from scheduler_site.admin.parts.moments import MomentField
from scheduler_site.admin.parts.offers import Subject, offers_for
from scheduler_site.admin.parts.pages import dialog, is_partial, live_page
from scheduler_site.admin.parts.rights import Rights
from scheduler_site.admin.parts.task_dates import latest_dates
from scheduler_site.admin.tasks import task_pings, task_summary
from scheduler_site.admin.tasks.task_graph import task_graph
from scheduler_site.admin.tasks.task_rows import task_rows, visible_members
from scheduler_site.admin.tasks.task_waits import waits_of
from tasks.access import may
from tasks.engine.queries import Decisions, coming_skips, holds_of, passed_over, why
from tasks.links import from_other_projects
from tasks.models import Permission, Task
from tasks.models.project import Actor
from tasks.readers import worded_for
from tasks.timetables import coming

NEXT_TIMES = 5
HISTORY_ROWS = 10
REVISIONS_SHOWN = 8
PARENTS_SHOWN = 20


class TaskPageForm(PagedForm):
    at = MomentField(label=_("When should it have run?"))


def task_page(request: HttpRequest, pk: int) -> HttpResponse:
    user, task = request.user, task_for(request, pk)
    form = TaskPageForm(request)
    field: Any = form.fields["at"]
    field.zone = task.zone
    rights = Rights(user)
    members = visible_members([pk], user)
    member_page = page_of(members.values_list("child", flat=True), form)
    row, *member_rows = task_rows([pk, *member_page.rows], user, rights)
    inactive = passed_over([task])
    context = {
        "title": task.name,
        "crumbs": [(_("Tasks"), reverse("admin:tasks"))],
        "task": task,
        "row": row,
        "buttons": offers_for(user, [Subject(task)], rights)[Subject(task)],
        "page": member_page,
        "members": member_rows,
        "attention": worded_for(user, [task.state.coded_attention])[0],
        **_attention(task),
        "problems": task.schedules.exclude(problem="").values_list("problem", flat=True),
        "inactive_steps": len(inactive.steps),
        "passed_over": passing_over.in_words(inactive),
        "holds": holds_of(task),
        "skips": coming_skips(task, timezone.now()),
        "next_times": _next_times(task),
        "dates": latest_dates(task),
        "found": search(user, {"task": pk}, HISTORY_ROWS),
        "graph": task_graph(task, user),
    }
    if not is_partial(request):
        context |= _definition(task, user, row.rights) | {"form": form}
        context["pings"] = task_pings.how_to_ping(request, task, row.rights)
        context["last_ping"] = task_pings.last_ping(task)
        if "at" in form.chosen:
            answers = [why(task, form.chosen["at"], user)]
            context["answer"] = with_links(user, answers)[0]
    return live_page(request, "task", context)


def _attention(task: Task) -> dict[str, Any]:
    """The task's state tells of one row. Acknowledging the task closes them all."""
    if task.state.attention_at is None:
        return {}
    rows = task.attention.exclude(date=None)
    told = rows.filter(at=task.state.attention_at, execution_id=task.state.attention_execution_id)
    return {
        "attention_date": told.order_by("rank").values_list("date", flat=True).first(),
        "attention_rows": rows.count(),
    }


def _definition(task: Task, user: Actor, rights: set[str]) -> dict[str, Any]:
    parents = Task.objects.visible_to(user).filter(dependencies__child=task).order_by("name")
    return {
        "facts": task_summary.facts(task, user),
        "waits": waits_of(task, user),
        "command": task_summary.command_of(task) if Permission.VIEW_COMMANDS in rights else "",
        "parameters": task_summary.parameters(task, user),
        "parents": parents.values("pk", "name").distinct()[:PARENTS_SHOWN],
        "links": from_other_projects(task) if Permission.MANAGE_MEMBERS in rights else [],
        "revisions": task.revisions.defer("definition")[:REVISIONS_SHOWN],
    }


def _next_times(task: Task) -> list[tuple[DueTime, str, date | None]]:
    """The next due times, with why each will not run and, if that is not plain, its date."""
    if not task.active or task.launch != Task.Launch.SCHEDULED:
        return []
    planned = task.schedules.filter(problem="", next_due_at__isnull=False)
    times = list(islice(coming(task, timezone.now(), closed=True), NEXT_TIMES if planned else 0))
    first_run = next((due for due in times if due.runs and not task.is_paused(due.at)), None)

    days = task.business_days
    decisions = Decisions((task, days.date_of(due.at)) for due in times)

    def obstacle(due: DueTime) -> str:
        if due.runs and (skip := decisions.skip(task.pk, days.date_of(due.at))):
            return str(_("Skipped by %s") % skip.by)
        if due is first_run and task.skip_next_by:
            return str(_("Skipped by %s") % task.skip_next_by)
        return due.closed_for or (str(_("Paused")) if task.is_paused(due.at) else "")

    is_plain = days.starts == time.min
    return [(due, obstacle(due), None if is_plain else days.date_of(due.at)) for due in times]


def revision(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    task = task_for(request, pk)
    shown = get_object_or_404(task.revisions.defer("definition"), number=number)
    before = task.revisions.filter(number__lt=number).values_list("number", flat=True).first()
    context = {
        "title": _("Revision %(number)d of %(task)s") % {"number": number, "task": task.name},
        "task": task,
        "revision": shown,
        "before": before,
        "may_revert": number < task.revision
        and may(request.user, Permission.EDIT, task.project_id),
        "diff": revision_diff(task, request.user, before or 0, number),
    }
    return dialog(request, "revision", context)
