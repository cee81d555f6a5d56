"""Printing an execution's output, and following it to its end."""

from time import monotonic, sleep

from django.core.management import CommandError
from django.core.management.base import OutputWrapper
from django.db.models import Q

from scheduler_site.management.tables import one_line
from tasks import output
from tasks.engine.queries import first_undone, waits_for
from tasks.liveness import live_workers
from tasks.models import Execution, Status, Task

NO_WORKER = "No worker is alive, so it waits in the queue. Start one: dueline worker"

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.25
#: Seconds between looks at the workers, and at what holds the execution back.
_QUEUE_CHECK = 2.0


def print_output(execution: Execution, attempt: int, after: int, stdout: OutputWrapper) -> int:
    """Print the output stored after the position `after`. Returns the position to go on from."""
    while (page := output.read(execution, attempt, after)).pieces:
        stdout.write("".join(piece.text for piece in page.pieces), ending="")
        stdout.flush()
        after = page.position
    return after


def announce_or_follow(
    execution: Execution, wait: bool, stdout: OutputWrapper, stderr: OutputWrapper
) -> None:
    if not wait:
        stdout.write(str(execution.pk))
        if not live_workers():
            stderr.write(NO_WORKER)
        return
    try:
        ended = _follow(execution, stdout, stderr)
    except KeyboardInterrupt:
        raise CommandError(
            f"Execution {execution.pk} goes on. To end it: dueline stop {execution.pk}"
        ) from None
    if ended is None:
        return
    summary = f"Execution {ended.pk} of {ended.task.name} ended as {ended.status}"
    if ended.is_not_needed and not ended.has_failed:
        summary = f"Execution {ended.pk} of {ended.task.name} was not needed"
    summary += f": {ended.detail}" if ended.detail else "."
    if ended.has_failed or not (ended.has_succeeded or ended.is_not_needed):
        raise CommandError(summary)
    if undone := first_undone(ended):
        is_in_summary = str(undone.detail) in summary
        raise CommandError(summary if is_in_summary else f"{summary} {undone.detail}")
    if ended.status == Status.WARNING or ended.is_not_needed:
        stderr.write(summary)


def _follow(execution: Execution, stdout: OutputWrapper, stderr: OutputWrapper) -> Execution | None:
    """Print output until the end. Returns the execution, or None for a success that is not kept."""
    rows = Execution.objects.light().select_related("task").filter(pk=execution.pk)
    attempt, position, pause = 1, 0, _FIRST_PAUSE
    had_worker, told, next_check = True, "", 0.0
    # The row is read before the output, so that nothing printed before its end is missed.
    while current := rows.first():
        position = print_output(current, attempt, position, stdout)
        if attempt < current.attempt:
            attempt, position = attempt + 1, 0
            stderr.write(f"Attempt {attempt}:")
            continue
        # A parent can end before its non-blocking dependencies, but the exit code depends on them
        # too.
        if not current.is_live and not Execution.objects.live().filter(root=current).exists():
            return current
        if monotonic() >= next_check:
            has_worker = bool(live_workers())
            if had_worker and not has_worker:
                stderr.write(NO_WORKER)
            had_worker, next_check = has_worker, monotonic() + _QUEUE_CHECK
            if (hold_up := _hold_up(current)) and hold_up != told:
                stderr.write(hold_up)
                told = hold_up
        sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE)
    if execution.task.log == Task.Log.FAILURES:
        return None
    raise CommandError(f"Execution {execution.pk} ended, and was pruned before it could be read.")


def _hold_up(root: Execution) -> str:
    """What the execution waits for, or else the oldest of its steps and items that is blocked."""
    family = Execution.objects.live().filter(Q(pk=root.pk) | Q(root=root)).exclude(blocked_by=None)
    blocked = family.light().select_related("task").order_by("pk").first()
    if blocked is None:
        return ""
    # Items go unnamed, so that thousands that wait for one pool are not thousands of lines.
    subject = "An item" if blocked.item is not None else f"Execution {blocked.pk}"
    sentence = waits_for([blocked])[blocked.pk]
    return one_line(f"{subject} of {blocked.task.name} is queued. {sentence}")
