"""Saving and deleting pools, for administrators and with an audit entry."""

from collections.abc import Iterable

from scheduler_site.definitions.saving.pool_changes import why_pool_stays
from scheduler_site.definitions.sections.pools import PoolForm
from scheduler_site.operations.administration import editing, save_form
from tasks.models import Pool
from tasks.models.project import Actor

__all__ = ["delete_pools", "save_pool", "why_pool_stays"]


def save_pool(user: Actor, form: PoolForm) -> Pool:
    """Tasks follow a new name. Raises Refused for a size below what one of them uses."""
    return save_form(user, form)


def delete_pools(user: Actor, pools: Iterable[Pool]) -> None:
    """Raises Refused if a task uses one of them."""
    pools = list(pools)
    with editing(user, *pools):
        Pool.objects.filter(pk__in=[pool.pk for pool in pools]).delete()
