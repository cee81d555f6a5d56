"""An execution's page."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q
from django.db.models.functions import Length, Substr
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.translation import gettext as _

from scheduler_site.admin.executions.execution_graph import execution_graph
from scheduler_site.admin.executions.items import item_grid
from scheduler_site.admin.parts.blockers import blocker_of
from scheduler_site.admin.parts.changes import since_last_success
from scheduler_site.admin.parts.execution_links import (
    instead_of_pruned,
    with_links,
    with_task_links,
)
from scheduler_site.admin.parts.lookups import execution_for
from scheduler_site.admin.parts.notes import notes_on
from scheduler_site.admin.parts.offers import Subject, offers_for
from scheduler_site.admin.parts.pages import is_partial, live_page
from scheduler_site.admin.parts.rights import Rights
from scheduler_site.templatetags.screens import message
from tasks.engine.queries import gives_up_at, resumed_as, timeline, wait_details
from tasks.models import Execution, Permission, Status
from tasks.models.approval import APPROVAL
from tasks.models.execution import is_below
from tasks.models.project import Actor
from tasks.models.status import FAILURES, SUCCESSES, Phase
from tasks.output_rights import hide_taken_values
from tasks.readers import reword_for, worded_for
from tasks.second_person import Bars

RESULT_SHOWN = 10_000
ATTEMPTS_SHOWN = 20
#: In characters, of each output.
OUTPUT_SHOWN = 2_000


def execution_page(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        execution = execution_for(request, pk)
    except Http404:
        if not is_partial(request) and (address := instead_of_pruned(request, pk)):
            return HttpResponseRedirect(address)
        raise
    user, task = request.user, execution.task
    rights = Rights(user)
    held = rights.of(task.project_id)
    # These three read the stored detail, so they come before it is reworded.
    culprit = _culprit(execution, user)
    entries = timeline(execution, ATTEMPTS_SHOWN)
    wait = wait_details([execution]).get(pk)
    subject = Subject.of(execution)
    blocker = blocker_of(user, subject, wait)
    buttons = offers_for(user, filter(None, [subject, blocker]), rights)
    compared = {}
    if execution.status in FAILURES and not task.is_group and execution.phase != Phase.WAIT:
        compared = {"compared": True, "changes": since_last_success(execution, user)}
    hide_taken_values(user, [execution])
    reword_for(user, [execution, culprit] if culprit else [execution])
    root_id = execution.root_id or pk
    is_going = Execution.objects.filter(Q(pk=root_id) | Q(root=root_id)).live().exists()
    # A lost execution may yet be corrected by a late result.
    settled = not (execution.is_live or is_going or execution.admitted)
    texts = worded_for(user, [entry.detail for entry in entries])
    account, *details = with_links(user, [message(execution), *texts])
    grid = item_grid(request, execution)
    # The output of a `for_each` is that of its items, apart from what its conditions print.
    only_launches = task.is_group or (
        (grid or task.item_name) and execution.item is None and not execution.output_bytes
    )
    may_read = Permission.VIEW_OUTPUT in held
    context = {
        "title": str(execution),
        "crumbs": [(_("History"), reverse("admin:history"))],
        "execution": execution,
        "task": task,
        "rights": held,
        "buttons": buttons[subject],
        "blocker": blocker,
        "notes": notes_on([(task.pk, execution.date)])[task.pk, execution.date],
        "blocker_buttons": blocker and buttons[blocker],
        "settled": settled,
        # Each poll counts all items.
        "poll_seconds": 3 if grid and grid.page.has_next else 1,
        "parameters": list(execution.parameters.items()),
        "account": account,
        "wait": with_task_links(user, wait) if wait else "",
        "impasse": execution.blocked_by == APPROVAL
        and Bars(task).why_nobody_can_approve(execution),
        "gives_up_at": gives_up_at(execution),
        "grid": grid,
        "outputs": _outputs(execution) if may_read else [],
        "culprit": culprit,
        "graph": execution_graph(execution, user),
        "timeline": list(zip(entries, details, strict=True)),
        "is_timeline_cut": execution.attempt > ATTEMPTS_SHOWN,
        "has_output": not only_launches
        and execution.phase != Phase.WAIT
        and (execution.status != Status.SKIPPED or execution.attempt),
        "result": _result(execution) if may_read else None,
        **_relatives(execution, user),
        **compared,
    }
    return live_page(request, "execution", context, settled=settled)


def _result(execution: Execution) -> Mapping[str, Any] | None:
    stored = Execution.objects.filter(pk=execution.pk).exclude(result="")
    return stored.values(text=Substr("result", 1, RESULT_SHOWN), length=Length("result")).first()


def _outputs(execution: Execution) -> list[tuple[str, str, int]]:
    """Each output's name, the start of its text, and how many characters are left out."""
    return [
        (name, text[:OUTPUT_SHOWN], max(len(text) - OUTPUT_SHOWN, 0))
        for name, text in sorted((execution.outputs or {}).items())
    ]


def _relatives(execution: Execution, user: Actor) -> dict[str, Any]:
    visible = Execution.objects.visible_to(user).light().select_related("task")
    root = visible.filter(pk=execution.root_id).first() if execution.root_id else execution
    found: dict[str, Any] = {"parent": visible.filter(pk=execution.parent_id or 0).first()}
    if root and not root.is_live:
        found["resumed_as"] = resumed_as([root]).get(root.pk)
    return found


def _culprit(execution: Execution, user: Actor) -> Execution | None:
    """The step below the execution whose work was not done, if the user may view that step."""
    if (failure := execution.failure) is None:
        return None
    visible = Execution.objects.visible_to(user).light().select_related("task")
    if "execution" in failure.values:
        return visible.filter(pk=failure.values["execution"]).first()
    # Text that version 0.1.0 stored gives only the step's name.
    below = visible.filter(is_below(execution), task__name=failure.path[-1].name)
    return below.exclude(status__in=SUCCESSES).order_by("-pk").first()
