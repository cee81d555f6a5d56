"""Hold and release, skip and its undoing, and force."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduler_site import operations
from scheduler_site.admin.parts.action_dialog import ActionForm, action_dialog
from scheduler_site.admin.parts.lookups import execution_for, task_for
from scheduler_site.admin.parts.moments import DayField
from scheduler_site.admin.parts.offers import Offer, Subject
from tasks.engine.queries import Decisions
from tasks.models import Execution, Permission, Reason, Status, Task
from tasks.models.project import Actor
from tasks.models.status import Phase

#: The values of `blocked_by` that Force gets past.
_PASSED_BY_FORCE = ("waits", "hold")


class HoldForm(ActionForm):
    date = DayField(
        label=_("Business date"), required=False, help_text=_("Leave it empty for all dates.")
    )


class SkipForm(ActionForm):
    date = DayField(label=_("Business date"))

    def __init__(self, request: HttpRequest, task: Task) -> None:
        super().__init__(request)
        self.initial.setdefault("date", str(task.business_days.date_of(timezone.now())))


def hold(request: HttpRequest, pk: int) -> HttpResponse:
    task = task_for(request, pk, Permission.LAUNCH)
    intro = _(
        "Its executions wait until someone releases it, and so does all that follows them. "
        "What is running goes on."
    )
    words = {"title": _("Hold %s") % task.name, "intro": intro, "submit": _("Hold")}
    return _dated_dialog(request, HoldForm(request), operations.hold, task, words)


def release(request: HttpRequest, pk: int) -> HttpResponse:
    task = task_for(request, pk, Permission.LAUNCH)
    dates = task.holds.filter(is_lifted=False).order_by("date").values_list("date", flat=True)
    held = ", ".join(str(day or _("all dates")) for day in dates)
    intro = _("It is held for %s.") % held if held else ""
    words = {"title": _("Release %s") % task.name, "intro": intro, "submit": _("Release")}
    return _dated_dialog(request, HoldForm(request), operations.release, task, words)


def skip(request: HttpRequest, pk: int) -> HttpResponse:
    task = task_for(request, pk, Permission.LAUNCH)
    intro = _("It is not needed on this date. What waits for it goes on as after a success.")
    words = {"title": _("Skip %s") % task.name, "intro": intro, "submit": _("Skip the date")}
    return _dated_dialog(request, SkipForm(request, task), operations.skip, task, words)


def unskip(request: HttpRequest, pk: int) -> HttpResponse:
    task = task_for(request, pk, Permission.LAUNCH)
    words = {
        "title": _("Take back the skip of %s") % task.name,
        "intro": _("What is launched for this date from now on runs as usual."),
        "submit": _("Take it back"),
    }
    return _dated_dialog(request, SkipForm(request, task), operations.unskip, task, words)


def force(request: HttpRequest, pk: int) -> HttpResponse:
    execution = execution_for(request, pk, Permission.LAUNCH)

    def act(form: ActionForm, dry_run: bool) -> operations.Receipt:
        return operations.force(request.user, execution, form.cleaned_data["note"], dry_run)

    return action_dialog(
        request,
        ActionForm(request),
        act,
        title=_("Force %s") % execution,
        intro=_(
            "It goes past its waits, its hold and its pre-conditions, so its input may be missing "
            "or stale. It still needs any approval, lock or pool."
        ),
        submit=_("Force it"),
        is_dangerous=True,
    )


def _dated_dialog(
    request: HttpRequest,
    form: ActionForm,
    operation: Callable[[Actor, Task, date, str, bool], operations.Receipt],
    task: Task,
    words: dict[str, Any],
) -> HttpResponse:
    def act(filled: ActionForm, dry_run: bool) -> operations.Receipt:
        day, note = filled.cleaned_data["date"], filled.cleaned_data["note"]
        return operation(request.user, task, day, note, dry_run)

    return action_dialog(request, form, act, **words)


def _where(
    applies: Callable[[Subject, Decisions], object],
) -> Callable[[Sequence[Subject], Actor], list[Subject]]:
    def pick(subjects: Sequence[Subject], user: Actor) -> list[Subject]:
        decisions = Decisions((it.task, it.date) for it in subjects)
        return [it for it in subjects if applies(it, decisions)]

    return pick


def _is_held(subject: Subject, decisions: Decisions) -> bool:
    task, day, execution = subject
    if execution and (not execution.is_live or execution.is_forced):
        return False
    return bool(decisions.hold(task.pk, day)) if day else task.has_holds


def _may_be_held(subject: Subject, decisions: Decisions) -> bool:
    task, day, execution = subject
    if execution and execution.status != Status.QUEUED:
        return False
    return task.active and not decisions.hold(task.pk, day) and not decisions.skip(task.pk, day)


def _may_be_skipped(subject: Subject, decisions: Decisions) -> bool:
    task, day, execution = subject
    return not decisions.skip(task.pk, day) and (not execution or _is_undone(execution))


def _is_undone(execution: Execution) -> bool:
    if execution.item is not None or execution.is_live:
        return execution.item is None and execution.status == Status.QUEUED
    # A lost execution that holds its place may still be running.
    is_settled = execution.has_succeeded or execution.is_not_needed or execution.admitted
    return not is_settled and execution.reason not in (Reason.HOLIDAY, Reason.OVERLAP)


def _may_be_forced(subject: Subject, _decisions: Decisions) -> bool:
    execution = subject.execution
    if not execution or execution.status != Status.QUEUED or execution.is_forced:
        return False
    return execution.blocked_by in _PASSED_BY_FORCE or execution.phase == Phase.PRECONDITION


_IS_SKIPPED = _where(lambda it, decisions: decisions.skip(it.task.pk, it.date))

OFFERS = [
    Offer("admin:release", _("Release"), "play_circle", 10, _where(_is_held), is_for_task=True),
    Offer("admin:force", _("Force"), "fast_forward", 50, _where(_may_be_forced)),
    Offer("admin:skip", _("Skip the date"), "redo", 52, _where(_may_be_skipped), is_for_task=True),
    Offer("admin:hold", _("Hold"), "front_hand", 53, _where(_may_be_held), is_for_task=True),
    Offer("admin:unskip", _("Take back the skip"), "undo", 54, _IS_SKIPPED, is_for_task=True),
]
urlpatterns = [
    path("tasks/<int:pk>/hold/", hold, name="hold"),
    path("tasks/<int:pk>/release/", release, name="release"),
    path("tasks/<int:pk>/skip/", skip, name="skip"),
    path("tasks/<int:pk>/unskip/", unskip, name="unskip"),
    path("executions/<int:pk>/force/", force, name="force"),
]
