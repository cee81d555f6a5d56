"""Makes room for the pipes and sockets of a worker and its keeper under the limit on open files."""

import logging
import resource
from contextlib import suppress

logger = logging.getLogger(__name__)

#: Open files for each slot in the keeper, which inherits the limit. A maintain takes the most: both
#: ends of two streams, and three for its process.
_PER_SLOT = 8
#: For the database, the keeper, file checks and reports.
_RESERVE = 128


def slots_that_fit(wanted: int) -> int:
    """How many slots fit. Raises the soft limit only as needed, since commands inherit it."""
    needed = _RESERVE + wanted * _PER_SLOT
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    slots = max((soft - _RESERVE) // _PER_SLOT, 1)
    if slots < wanted:
        logger.warning(
            "Using %d slots instead of %d, since only %d files may be open. Raise that limit"
            " to %d: `ulimit -n`, or LimitNOFILE in a systemd unit.",
            slots,
            wanted,
            soft,
            needed,
        )
    return slots
