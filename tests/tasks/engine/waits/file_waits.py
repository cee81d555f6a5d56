"""What the tests of waiting for files share."""

from django.utils import timezone

from tasks.engine import controls, queries
from tasks.engine.watches import file_checks
from tasks.models import Execution
from tasks.models.awaited_file import AwaitedFile, AwaitedFolder, FileNeed
from tests.support.factories import make_task


def waiter(path, name="load", *, settle=0, server=None, variables=None, **fields):
    """Launch a new task that waits for one file."""
    wait = {"file": str(path), "settle": settle, "server": server}
    return controls.launch(make_task(name, waits_for=[wait], **fields), "tests", variables)


def check_due(engine):
    """Returns how many folders were checked."""
    due = file_checks.claim_due(engine.worker, ())
    for folder in due:
        file_checks.check(folder)
    return len(due)


def check_next(engine, clock):
    """Move the clock on to the next check, and make it. Returns the seconds that passed."""
    now, due_at = timezone.now(), AwaitedFolder.objects.earliest("next_check_at").next_check_at
    clock.set(max(now, due_at))
    assert check_due(engine)
    return (timezone.now() - now).total_seconds()


def is_held(execution):
    return Execution.objects.get(pk=execution.pk).blocked_by == "waits"


def sentence(execution):
    return str(queries.waits_for([Execution.objects.get(pk=execution.pk)], None)[execution.pk])


def rows():
    return [model.objects.count() for model in (AwaitedFolder, AwaitedFile, FileNeed)]
