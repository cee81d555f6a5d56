"""Who holds, and who waits for, a share of each pool."""

from dataclasses import dataclass, field

from tasks.engine.queue.gate import FOR_SHARES, unadmitted
from tasks.engine.queue.gates.pools import current_shares
from tasks.engine.queue.shares import Claim
from tasks.models import Pool


@dataclass
class PoolUsage:
    in_use: int
    #: The ids of executions, whoever may view them. Those that wait are in their order.
    holders: list[int]
    waiting: list[int] = field(default_factory=list)


def pool_usage() -> dict[int, PoolUsage]:
    """By the id of each pool."""
    shares = current_shares()
    usage = {
        pk: PoolUsage(shares.used[pk], shares.holders_of(pk))
        for pk in Pool.objects.values_list("pk", flat=True)
    }
    waiting = unadmitted().filter(blocked_by__in=FOR_SHARES, uses__isnull=False)
    for claim in sorted(map(Claim._make, waiting.values_list(*Claim._fields))):
        for resource in shares.amounts(claim):
            if isinstance(resource, int) and resource in usage:
                usage[resource].waiting.append(claim.pk)
    return usage
