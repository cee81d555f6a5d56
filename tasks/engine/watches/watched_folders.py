"""One check of a task's watch."""

import uuid
from datetime import datetime

from django.core.exceptions import ValidationError
from django.utils import timezone

from dueline import Failure, Server
from servers.folders import list_files, name_matcher
from tasks.db.lock import engine_transaction
from tasks.engine.lifecycle import transitions
from tasks.engine.waits import folder_grants
from tasks.engine.watches import arrivals
from tasks.masking import mask, storable
from tasks.models import Execution, Status, Trigger, Watch
from tasks.models.status import Phase, Variant


def check(watch: Watch) -> None:
    listing, problem, server = None, "", None
    try:
        server = server_of(watch)
        listing = list_files(server, watch.path, name_matcher(watch.pattern, watch.regex))
    except (Failure, ValidationError) as error:
        problem = mask(storable(str(error)), server.secrets if server else ())
    found = None if listing is None else arrivals.compare(watch, listing, timezone.now())
    with engine_transaction():
        # Only the check that holds the claim writes a watch's files, and it gives the claim up as
        # it does. So while this claim stands, the files are still those that were compared.
        still_mine = Watch.objects.filter(pk=watch.pk, claimed_at=watch.claimed_at)
        if not (current := still_mine.select_related("task", "server").first()):
            return
        now = timezone.now()
        current.claimed_at = current.claimed_by = None
        # After an edit during the check, the watch stays due, so the folder is checked again.
        if current.task.revision == watch.task.revision and current.source == watch.source:
            current.next_check_at = None
            if found is not None:
                arrivals.store(current, found, watch.claimed_at or now, now)
            elif not current.problem:
                transitions.enqueue([_failed_check(current, problem, now)], now)
            current.checked_at, current.problem = now, problem
        current.save()


def server_of(watch: Watch) -> Server | None:
    if refusal := folder_grants.refusal(watch.task.project, watch.server):
        raise Failure(refusal)
    if watch.server is None:
        return None
    return watch.login_on(watch.server.as_data())


def _failed_check(watch: Watch, problem: str, now: datetime) -> Execution:
    return Execution(
        task=watch.task,
        launch_key=f"check:{uuid.uuid4().hex}",
        trigger=Trigger.FILE,
        variant=Variant.CHECK,
        due_at=now,
        business_date=watch.task.business_days.date_of(now),
        finished_at=now,
        status=Status.ERROR,
        phase=Phase.PRECONDITION,
        detail=f"The folder could not be checked: {problem}",
        revision=watch.task.revision,
    )
