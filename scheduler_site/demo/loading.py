"""Starts the demo night in a home, without changing anything that someone has made or edited."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler_site import audit
from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.parsing.errors import DefinitionError
from scheduler_site.definitions.sections import SECTIONS
from scheduler_site.demo import definitions
from scheduler_site.demo.definitions import PROJECT
from tasks import access
from tasks.db.lock import engine_transaction
from tasks.errors import Refused
from tasks.models import Project, Schedule, Task
from tasks.models.project import Actor

#: Seconds until the night is due. A busy host that needs longer to save it tries the next.
_LEADS = (3, 10, 50)
#: So many earlier nights keep their schedules, and so can still be put right.
_NIGHTS_KEPT = 10


class AlreadyPlayed(Refused):
    """A business date has one demo night, since it has one record and one deadline."""

    def __init__(self, day: date) -> None:
        text = _("The demo night of %s is there already. To play it again, delete its tasks first.")
        super().__init__(text % day)
        self.day = day


class _SavedTooLate(Exception):
    """A due time that has passed when its schedule is saved never runs."""


def load_examples(user: Actor = None) -> bool:
    """As `start_night`, but returns False, having done nothing, where that refuses."""
    try:
        start_night(user)
    except Refused:
        return False
    return True


def start_night(user: Actor = None) -> date:
    """Make the night due in a moment, and return its business date. Raises Refused."""
    access.require_administrator(user)
    for lead in _LEADS:
        try:
            with engine_transaction(), timezone.override(None):
                now = timezone.now().astimezone(UTC).replace(microsecond=0)
                return _schedule(now + timedelta(seconds=lead), user)
        except _SavedTooLate:
            continue
        except DefinitionError as error:
            text = _("The demo does not fit this home: %s")
            raise Refused(text % " ".join(error.messages)) from None
    raise Refused(_("This host is too busy to start the demo. Try again."))


def day_path(day: date) -> str:
    return f"{reverse('admin:day')}?date={day}&project={PROJECT}"


def _schedule(start: datetime, user: Actor) -> date:
    stored = list(Task.objects.filter(name__in=definitions.task_names()).order_by("name"))
    document = _next_night(start, stored) if stored else _first_night(start, user)
    # Dueline wrote these definitions and a schedule launches them, so whoever asked for the demo is
    # neither author nor launcher, and may approve. The audit log still says who asked.
    apply_document(document, None)
    if timezone.now() >= start:
        raise _SavedTooLate
    audit.record(user, "load", Project.objects.get(name=PROJECT))
    day = Task.objects.get(name=definitions.task_names()[0]).business_days.date_of(start)
    # If the demo's tasks were deleted and are loaded again, the bank has yet to send its file.
    (definitions.folder() / f"bank-{day}.csv").unlink(missing_ok=True)
    return day


def _first_night(start: datetime, user: Actor) -> dict[str, Any]:
    administrators = User.objects.filter(is_superuser=True, is_active=True).order_by("username")
    people = [each.get_username() for each in ([user] if user else administrators)]
    document = definitions.first_night(start, people)
    for section in SECTIONS:
        stored = section.model._default_manager
        document[section.key] = [
            entry
            for entry in document.get(section.key, [])
            if not stored.filter(**{section.identifier: entry[section.identifier]}).exists()
        ]
    return document


def _next_night(start: datetime, stored: list[Task]) -> dict[str, Any]:
    """Only tasks that are still as they were loaded get new times. Others could be real work."""
    if own := [task.name for task in stored if task.project.name != PROJECT]:
        raise Refused(_("The demo needs the names of your own tasks: %s.") % ", ".join(own))
    first = definitions.task_names()[0]
    if schedules := Schedule.objects.filter(task__name=first, rule__has_key="at"):
        days = schedules[0].task.business_days
        written = (datetime.fromisoformat(each.rule["at"]) for each in schedules)
        earlier = [at.replace(tzinfo=at.tzinfo or days.zone).astimezone(UTC) for at in written]
        if days.date_of(earlier[-1]) >= days.date_of(start):
            raise AlreadyPlayed(days.date_of(earlier[-1]))
        as_loaded = {"version": 1, "tasks": definitions.tasks_at(*earlier)}
        if not apply_document(as_loaded, None, dry_run=True).changes:
            return {"version": 1, "tasks": definitions.tasks_at(*earlier[-_NIGHTS_KEPT:], start)}
    raise Refused(_("The demo's tasks were edited. To play its night again, delete them first."))
