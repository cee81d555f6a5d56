"""`for_each`: a parent's items are its members, and are executions of its own task.

Items are launched in order, a window at a time. So a move needs only the last item launched and the
number still live, and costs the same however many items there are.
"""

from bisect import bisect
from collections.abc import Mapping, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext_noop as _

from dueline import Failure
from dueline.outputs import MAX_OUTPUTS_BYTES
from servers.models import Server
from tasks import access
from tasks.db.prepared import prepared
from tasks.details import Detail, Wording, wordings
from tasks.engine.lifecycle import workflow
from tasks.engine.lifecycle.outlines import Outline, outline_of
from tasks.engine.lifecycle.workflow import Move
from tasks.engine.specs import parameters_of
from tasks.engine.waits.tasks import joined_outputs
from tasks.models import Dependency, Execution, FanOut, Parameter, Reason, Status
from tasks.models.fan_out import MAX_FAN_OUT, MAX_ITEM_LENGTH
from tasks.models.status import FAILURES, SUCCESSES
from tasks.output_rights import outputs_behind

#: Without `at_once`, no more items than this are queued or running at a time.
MAX_LIVE_ITEMS = 500
_NAME_LENGTH = 200

NO_FURTHER_ITEM = Wording(
    "no_further_item", _("No further item starts: its task is inactive, or its worker has gone.")
)


def as_steps(parent: Execution) -> list[dict[str, Any]]:
    """The parent's items, for its `steps`. Raises Failure if they cannot be listed."""
    if (fan_out := FanOut.objects.filter(task=parent.task_id).first()) is None:
        raise Failure("Its for_each was removed as it started, so nothing was run.")
    if fan_out.servers:
        listed = _servers(parent, fan_out.servers)
    else:
        listed = [{"item": text} for text in fan_out.values or _lines(parent, fan_out.lines_of)]
    if len(listed) > MAX_FAN_OUT:
        raise Failure(f"It has {len(listed):,} items, and may have {MAX_FAN_OUT:,}. None was run.")
    if any(len(each["item"]) > MAX_ITEM_LENGTH for each in listed):
        raise Failure(f"An item is longer than {MAX_ITEM_LENGTH:,} characters. None was run.")
    common: dict[str, Any] = {"task": parent.task_id, "kind": Dependency.Kind.MEMBER.value}
    if fan_out.lines_of and (outputs := outputs_behind(parent.pk)):
        common["from_outputs"] = outputs
    return [common | each | {"name": each["item"][:_NAME_LENGTH]} for each in listed]


def inherited_fields(parent: Execution) -> dict[str, Any]:
    """What all of a parent's items get from it. They do not get the list that they come from."""
    listing = next((lines_of for lines_of, *_limits in _settings(parent.task_id)), "")
    others = [row for row in parameters_of([parent.task_id]) if row.name != listing]
    read = {row.value for row in others if row.source == Parameter.Source.OUTPUT}
    variables = {row.name for row in others if row.source == Parameter.Source.VARIABLE}
    plain = variables & parent.parameters.keys() - parent.secret_values.keys()
    taken = parent.taken_outputs or {}
    return {
        "given": {name: parent.parameters[name] for name in plain},
        "taken_outputs": {key: taken[key] for key in read & taken.keys()} or None,
        # The parent holds the locks for all items. Of a pool, each takes its own share.
        "uses": parent.uses,
        "is_forced": parent.is_forced,
    }


def own_fields(step: Mapping[str, Any]) -> dict[str, Any]:
    return {"item": step["item"]} | ({"server_id": step["server"]} if "server" in step else {})


def next_move(
    parent: Execution, outline: Outline, ended: Sequence[Execution], now: datetime
) -> Move | None:
    """None once all items have ended, when the parent ends as a parallel group does."""
    to_do = outline.to_do[Dependency.Kind.MEMBER]
    launched = bisect(to_do, max(_last_launched(parent.pk, parent.attempt), default=-1))
    _listing, at_once, most_failures = next(iter(_settings(parent.task_id)), ("", None, None))
    live = _live(parent.pk, parent.attempt)
    move = Move()
    if workflow.is_cut_short(parent, now):
        move.cancel = dict.fromkeys(to_do[launched:], wordings.WORKFLOW_STOPPED())
        move.withdraw = dict.fromkeys(live, wordings.WORKFLOW_STOPPED())
    elif any(child.reason in (Reason.INACTIVE, Reason.NO_SLOT) for child in ended):
        # The rest would go the same way, but only a window at a time.
        move.cancel = dict.fromkeys(to_do[launched:], NO_FURTHER_ITEM())
    elif (
        most_failures
        and any(child.status in FAILURES for child in ended)
        and _have_failed(most_failures, launched - len(live), parent, outline)
    ):
        why = wordings.TOO_MANY_FAILED(count=most_failures)
        move.cancel = dict.fromkeys(to_do[launched:], why)
        move.withdraw = dict.fromkeys(live, why)
    else:
        move.launch = next_items(to_do, launched, len(live), at_once)
    return move if move.launch or move.cancel or live else None


def next_items(to_do: list[int], launched: int, live: int, at_once: int | None) -> list[int]:
    """The steps that the window has room for."""
    room = max((at_once or MAX_LIVE_ITEMS) - live, 0)
    return to_do[launched : launched + room]


def collect_outputs(parent: Execution, status: str) -> str:
    """Once all items have succeeded, store a line of each output for each. Returns the status."""
    if status not in SUCCESSES or not parent.task.outputs:
        return status
    children = Execution.objects.filter(parent=parent, parent_attempt=parent.attempt)
    set_now = dict(children.values_list("step", "outputs"))
    outline = outline_of(parent)
    each = [
        set_now.get(index) or plan.get("outputs", {}).get(str(parent.task_id)) or {}
        for index, plan in enumerate(outline.plans)
        if "item" in outline.steps[index]
    ]
    outputs = joined_outputs(each) or {}
    if sum(len(text.encode()) for text in outputs.values()) > MAX_OUTPUTS_BYTES:
        parent.coded_detail = Detail.of("Its items' outputs are longer than 1 MB in all.")
        return Status.ERROR
    parent.outputs = outputs or None
    parent.save(update_fields=["outputs"])
    return status


def keep_locks(lost: Execution) -> None:
    """A lost item may still be running when its parent ends, and lets go of the task's locks."""
    lost.locks = Execution.objects.values_list("locks", flat=True).get(pk=lost.parent_id or 0)
    lost.save(update_fields=["locks"])


def _have_failed(count: int, ended: int, parent: Execution, outline: Outline) -> bool:
    """Counting reads all items, so it is left until so many may have failed."""
    if ended - outline.not_failed < count:
        return False
    children = Execution.objects.filter(parent=parent, parent_attempt=parent.attempt)
    failed = children.filter(status__in=FAILURES, set_ok_by=None).count()
    # Past the limit, `ended` includes skipped items, which are taken back if one is set to OK.
    if failed < count:
        outline.not_failed = ended - failed
    return failed >= count


def _lines(parent: Execution, name: str) -> list[str]:
    if name not in parent.parameters or name in parent.secret_values:
        raise Failure(f"The parameter {name}, whose lines are its items, is missing or secret.")
    lines = (line.strip() for line in parent.parameters[name].split("\n"))
    # A line that comes twice would be the same work done twice.
    return list(dict.fromkeys(filter(None, lines)))


def _servers(parent: Execution, pattern: str) -> list[dict[str, Any]]:
    granted = access.granted_servers(parent.task.project)
    servers = granted.filter(type=Server.Type.SSH, active=True).order_by("name")
    matches = [
        {"item": name, "server": pk}
        for pk, name in servers.values_list("pk", "name")
        if fnmatchcase(name, pattern)
    ]
    if not matches:
        raise Failure(f"No active SSH server that its project is granted matches {pattern}.")
    return matches


@prepared
def _settings(task_id: int) -> QuerySet[FanOut, tuple[Any, ...]]:
    fan_outs = FanOut.objects.filter(task=task_id)
    return fan_outs.values_list("lines_of", "at_once", "stop_after_failures")


@prepared
def _last_launched(parent_id: int, attempt: int) -> QuerySet[Execution, Any]:
    children = Execution.objects.filter(parent=parent_id, parent_attempt=attempt)
    return children.filter(step__isnull=False).order_by("-step").values_list("step", flat=True)[:1]


@prepared
def _live(parent_id: int, attempt: int) -> QuerySet[Execution, int]:
    live = Execution.objects.live().filter(parent=parent_id, parent_attempt=attempt)
    # Sort in the index's order, so that neither database reads the items that have ended.
    return live.order_by("finished_at", "step").values_list("pk", flat=True)
