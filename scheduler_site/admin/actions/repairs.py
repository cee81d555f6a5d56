"""Set to OK, Resume from a step, and Rerun for a date."""

from collections.abc import Sequence

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils import timezone
from django.utils.text import normalize_newlines
from django.utils.translation import gettext_lazy as _

from scheduler_site import operations
from scheduler_site.admin.parts.action_dialog import ActionForm, action_dialog, seen_at_field
from scheduler_site.admin.parts.lookups import execution_for, task_for
from scheduler_site.admin.parts.moments import DayField
from scheduler_site.admin.parts.offers import Offer, Subject
from tasks import access
from tasks.db import bulk
from tasks.engine.controls import resuming_from, setting_ok
from tasks.models import Execution, Permission, Standing, Task, Wait
from tasks.models.project import Actor

#: The prefix of an output's field, so that no output's name clashes with the dialog's own.
_OUTPUT = "output-"


class SetOkForm(ActionForm):
    def __init__(self, request: HttpRequest, task: Task) -> None:
        super().__init__(request)
        self.fields["note"].required = True
        self.fields["note"].help_text = _("What was done instead. It shows beside your name.")
        for name in task.outputs or ():
            self.fields[_OUTPUT + name] = forms.CharField(
                label=_("Output %s") % name, required=False, widget=forms.Textarea({"rows": 1})
            )

    def outputs(self) -> dict[str, str]:
        return {
            name.removeprefix(_OUTPUT): normalize_newlines(text)
            for name, text in self.cleaned_data.items()
            if name.startswith(_OUTPUT) and text
        }


class ResumeFromForm(ActionForm):
    seen_at = seen_at_field()

    def __init__(self, request: HttpRequest, steps: Sequence[Task], chosen: Task) -> None:
        super().__init__(request)
        choices = [(task.name, task.name) for task in steps]
        self.fields["step"] = forms.ChoiceField(label=_("From the step"), choices=choices)
        self.initial.setdefault("step", chosen.name)


class RerunForm(ActionForm):
    seen_at = seen_at_field()
    date = DayField(label=_("Business date"))
    downstream = forms.BooleanField(
        label=_("And then what waits for it on that date, in order"), required=False
    )

    def __init__(self, request: HttpRequest, task: Task) -> None:
        super().__init__(request)
        today = task.business_days.date_of(timezone.now())
        last = task.standings.filter(date__lte=today).order_by("date").only("task", "date").last()
        self.initial.setdefault("date", str(last.date if last else today))
        self.initial.setdefault("downstream", True)


def set_ok(request: HttpRequest, pk: int) -> HttpResponse:
    execution = execution_for(request, pk, Permission.LAUNCH)

    def act(form: SetOkForm, dry_run: bool) -> operations.Receipt:
        note = form.cleaned_data["note"]
        return operations.set_ok(request.user, execution, note, form.outputs(), dry_run)

    return action_dialog(
        request,
        SetOkForm(request, execution.task),
        act,
        title=_("Set %s to OK") % execution,
        intro=_("For work that was done by hand, or does not matter. This cannot be undone."),
        submit=_("Set to OK"),
    )


def resume_from(request: HttpRequest, pk: int) -> HttpResponse:
    execution = execution_for(request, pk)
    root = execution_for(request, execution.root_id or pk, Permission.LAUNCH)
    visible = set(access.projects_where(request.user, Permission.VIEW).values_list("pk", flat=True))
    top, *below = resuming_from.steps_of(root.task)
    steps = [task for task in below if task.project_id in visible and task.active]
    steps = [top, *steps] if not (top.is_group and steps) else steps

    def act(form: ResumeFromForm, dry_run: bool) -> operations.Receipt:
        step, note, seen_at = (form.cleaned_data[key] for key in ("step", "note", "seen_at"))
        return operations.resume_from(
            request.user, root, step, note=note, dry_run=dry_run, seen_at=seen_at
        )

    return action_dialog(
        request,
        ResumeFromForm(request, steps, execution.task if execution.task in steps else steps[0]),
        act,
        title=_("Resume %s from a step") % root.task.name,
        intro=_("That step and all after it run again, and so does whatever has not succeeded."),
        submit=_("Resume"),
    )


def rerun(request: HttpRequest, pk: int) -> HttpResponse:
    task = task_for(request, pk, Permission.LAUNCH)

    def act(form: RerunForm, dry_run: bool) -> operations.Receipt:
        day, downstream, note = (form.cleaned_data[key] for key in ("date", "downstream", "note"))
        seen_at = form.cleaned_data["seen_at"]
        try:
            return operations.rerun(request.user, task, day, downstream, note, dry_run, seen_at)
        except PermissionDenied as error:
            # The user may still rerun the task alone, so the dialog stays open.
            raise ValidationError(str(error)) from error

    return action_dialog(
        request,
        RerunForm(request, task),
        act,
        title=_("Rerun %s for a date") % task.name,
        intro=_("With the same values, and today's definitions. Each runs once."),
        submit=_("Rerun"),
    )


def _to_set_ok(subjects: Sequence[Subject], user: Actor) -> list[Subject]:
    """Not once a later try at the same work has begun."""
    failed = {it: row for it in subjects if (row := it.execution) and setting_ok.can_be_set_ok(row)}
    latest: dict[tuple[int, str], int] = {}
    for some in bulk.batches(failed.values(), bulk.BATCH // 2):
        tasks, dates = {row.task_id for row in some}, {row.date for row in some}
        ended = Standing.objects.filter(task__in=tasks, date__in=dates)
        live = Execution.objects.live().without_items().filter(task__in=tasks).light()
        rows = list(ended.values_list("task", "key", "execution_id"))
        rows += [
            (row.task_id, row.work_key, row.pk) for row in live.filter(business_date__in=dates)
        ]
        latest |= {(task_id, key): pk for task_id, key, pk in rows}
    return [
        it for it, row in failed.items() if latest.get((row.task_id, row.work_key), 0) <= row.pk
    ]


def _in_ended_workflows(subjects: Sequence[Subject], user: Actor) -> list[Subject]:
    root_of = {
        it: row.root_id or row.pk
        for it in subjects
        if (row := it.execution) and not row.is_live and row.item is None
    }
    roots: set[int] = set()
    for ids in bulk.batches(set(root_of.values())):
        mine = Execution.objects.visible_to(user, Permission.LAUNCH).filter(task__active=True)
        ended = mine.filter(
            pk__in=ids, finished_at__isnull=False, started_at__isnull=False, reason=""
        )
        roots.update(ended.filter(task__dependencies__isnull=False).values_list("pk", flat=True))
    return [it for it, root_id in root_of.items() if root_id in roots]


def _awaited(subjects: Sequence[Subject], user: Actor) -> list[Subject]:
    """For other tasks, Run again does all that a rerun would."""
    ended = [
        it
        for it in subjects
        if it.task.active and (not it.date or (it.execution and not it.execution.is_live))
        if not it.execution or it.execution.item is None
    ]
    awaited: set[int | None] = set()
    for ids in bulk.batches({it.task.pk for it in ended}, bulk.BATCH // 2):
        waits = Wait.objects.filter(date=Wait.Date.SAME, task__active=True)
        mine = waits.filter(Q(awaited__in=ids) | Q(awaited__dependents__parent__in=ids))
        for pair in mine.values_list("awaited", "awaited__dependents__parent").distinct():
            awaited.update(pair)
    return [it for it in ended if it.task.pk in awaited]


OFFERS = [
    Offer("admin:set_ok", _("Set to OK"), "task_alt", 25, _to_set_ok),
    Offer("admin:resume_from", _("Resume from…"), "step_into", 82, _in_ended_workflows),
    Offer("admin:rerun", _("Rerun downstream"), "account_tree", 83, _awaited, is_for_task=True),
]
urlpatterns = [
    path("executions/<int:pk>/set-ok/", set_ok, name="set_ok"),
    path("executions/<int:pk>/resume-from/", resume_from, name="resume_from"),
    path("tasks/<int:pk>/rerun/", rerun, name="rerun"),
]
