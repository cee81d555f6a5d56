"""Makes a Day: simulates all tasks, and then keeps what the user may view and has asked for."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from tasks.db.snapshot import snapshot
from tasks.models import Project, Task
from tasks.models.project import Actor
from tasks.outlook.day import caveats, dates, edges, verdict, waiting
from tasks.outlook.day import what_if as what_ifs
from tasks.outlook.day.building import Rows, day_of
from tasks.outlook.day.values import Day
from tasks.outlook.simulator import predict


@snapshot()
def day_for(
    user: Actor,
    day: date | str | None = None,
    *,
    project: str = "",
    tag: str = "",
    what_if: Iterable[str] = (),
) -> Day:
    """Without a date, the present one. Bad input raises a ValidationError coded by its key."""
    now = timezone.now()
    with _errors_of("date"):
        wanted = dates.checked_date(day)
    visible = _visible_tasks(user)
    with _errors_of("project"):
        chosen = _chosen(user, visible, project, tag)
    with _errors_of("what_if"):
        changes = what_ifs.parse(what_if, visible)
    wanted = wanted or dates.present_date(chosen.values(), now)
    found = Rows(predict(now, dates=[wanted], what_if=changes), wanted, chosen)
    if changes:
        found.compare_with(Rows(predict(now, dates=[wanted]), wanted, chosen))
    links = edges.read_links()
    result = day_of(found, links, visible, changes)
    waiting.word_waits(result, found.by_id, user)
    result.assumptions = caveats.assumed(result, found.prediction, links, visible, changes)
    result.left_out = caveats.left_out(result, found.prediction)
    result.open_dates = dates.open_dates(found.prediction, chosen, wanted)
    result.what_if = [what_ifs.spelled(each, visible[each.task_id].name) for each in changes]
    result.verdict, result.tone = verdict.judge(result)
    return result


@contextmanager
def _errors_of(argument: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError(" ".join(error.messages), code=argument) from None


def _visible_tasks(user: Actor) -> dict[int, Task]:
    tasks = Task.objects.visible_to(user).prefetch_related("project")
    large = ("config", "config_secrets", "preconditions", "postconditions", "only_if")
    return {task.pk: task for task in tasks.defer(*large)}


def _chosen(user: Actor, visible: dict[int, Task], project: str, tag: str) -> dict[int, Task]:
    if project and project not in Project.objects.visible_to(user).values_list("name", flat=True):
        raise ValidationError(_("There is no project named “%s”.") % project[:200])
    return {
        pk: task
        for pk, task in visible.items()
        if project in ("", task.project.name) and (not tag or tag in task.tags)
    }
