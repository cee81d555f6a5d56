"""Pools. Everyone may look at them, and sees the tasks and executions that they may view."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from scheduler_site.admin.manage import deleting, editing, lists
from scheduler_site.admin.manage.fields import shorten
from scheduler_site.definitions.sections.pools import PoolForm
from scheduler_site.operations.pools import delete_pools, save_pool, why_pool_stays
from scheduler_site.templatetags.screens import badge
from tasks import access
from tasks.engine import queries
from tasks.models import Execution, Pool, Task
from tasks.models.project import Actor, is_administrator
from tasks.output_rights import hide_items

ROWS_SHOWN = 50


class Listed(NamedTuple):
    """Some executions, each with the sentence that says what it waits for, if it does."""

    rows: list[tuple[Execution, str]]
    more: int
    hidden: int


def pool_list(request: HttpRequest) -> HttpResponse:
    administrator = is_administrator(request.user)
    usage, users = queries.pool_usage(), _users(request.user)

    def in_use(pool: Pool) -> str:
        # The pool may have been added since the usage was read.
        return _fullness(pool, usage[pool.pk].in_use if pool.pk in usage else 0)

    columns = {
        _("Name"): lambda pool: lists.link("admin:pool", pool),
        _("Size"): lambda pool: str(pool.size),
        _("In use"): in_use,
        _("Waiting"): lambda pool: str(len(usage[pool.pk].waiting) if pool.pk in usage else 0),
        _("Used by"): lambda pool: lists.names(task for task, _share in users[pool.name]),
    }
    return lists.list_page(
        request,
        Pool.objects.all(),
        columns,
        ["name", "description"],
        title=_("Pools"),
        empty=(
            _("Add a pool to limit how many tasks use a database or a licence at once.")
            if administrator
            else _("There is no pool. An administrator can add one.")
        ),
        add=administrator and (_("New pool"), "admin:add_pool"),
        delete=administrator and "admin:delete_pools",
    )


def _fullness(pool: Pool, in_use: int) -> str:
    if pool.size == 0:
        return badge(_("%d, closed") % in_use, "warn", "block")
    if in_use >= pool.size:
        return badge(_("%d, full") % in_use, "info", "hourglass_empty")
    return str(in_use)


def _users(user: Actor) -> defaultdict[str, list[tuple[Task, int | str]]]:
    """By the name of each pool: the tasks that use it, with their shares."""
    users = defaultdict(list)
    using = Task.objects.visible_to(user).exclude(uses={})
    for task in using.only("name", "uses").order_by("name"):
        for pool, share in task.uses.items():
            users[pool].append((task, share))
    return users


def pool_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    if request.method == "POST":
        access.require_administrator(request.user)
    pool = editing.stored_or_new(Pool, pk)
    title, context = pool.name or _("New pool"), _about(pool, request.user) if pk else {}
    form = PoolForm(editing.posted(request), instance=pool)
    shorten(form, ["description"])
    if editing.saves(form, lambda: save_pool(request.user, form)):
        return editing.saved(request, pool, "admin:pools")
    within = (_("Pools"), "admin:pools")
    return editing.form_page(request, form, title, within, "manage/pool.html", **context)


def _about(pool: Pool, user: Actor) -> dict[str, Any]:
    """Call this before the form is validated, which writes what was typed into the pool."""
    usage = queries.pool_usage().get(pool.pk)
    if usage is None:
        raise Http404
    sharing = Execution.objects.visible_to(user).live().filter(uses__isnull=False)
    visible = set(sharing.values_list("pk", flat=True))
    users = _users(user)[pool.name]
    return {
        "pool": pool,
        "size": pool.size,
        "in_use": usage.in_use,
        "holders": _listed(usage.holders, visible, user),
        "waiters": _listed(usage.waiting, visible, user),
        "users": users[:ROWS_SHOWN],
        "task_count": len(users),
    }


def _listed(ids: list[int], visible: set[int], user: Actor) -> Listed:
    seen = [pk for pk in ids if pk in visible]
    found = Execution.objects.select_related("task").in_bulk(seen[:ROWS_SHOWN])
    sentences = queries.waits_for(found.values(), user)
    hide_items(user, found.values())
    rows = [(found[pk], sentences.get(pk, "")) for pk in seen if pk in found]
    return Listed(rows, len(seen) - len(rows), len(ids) - len(seen))


def delete(request: HttpRequest) -> HttpResponse:
    return deleting.deletion(
        request,
        Pool.objects.all(),
        "admin:pools",
        lambda pools: delete_pools(request.user, pools),
        lambda pool: why_pool_stays(pool.name),
    )
