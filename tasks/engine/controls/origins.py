"""Links a new launch for a due time to the one that it makes up for, so that Resume knows of it."""

from collections.abc import Callable, Hashable, Sequence

from tasks.models import Execution, Task


def note_origins(
    task: Task, new: Sequence[Execution], work_of: Callable[[Execution], Hashable]
) -> None:
    """Link each draft to the unsuccessful execution of the same work. `new` is oldest first."""
    if not new:
        return
    earlier = task.executions.filter(parent=None, due_at__range=(new[0].due_at, new[-1].due_at))
    origins = {
        work_of(row): row.origin_id or row.pk
        for row in earlier.defer("result").order_by("pk")
        if not row.has_succeeded and not row.origin_path
    }
    for draft in new:
        draft.origin_id = origins.get(work_of(draft))
