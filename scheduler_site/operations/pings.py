"""The secret address that an outside job pings. Whoever has it can report on the task."""

from django.conf import settings

from scheduler_site import audit
from scheduler_site.ping_paths import PING_PATH
from tasks import access
from tasks.db.lock import engine_transaction
from tasks.engine.controls import pings
from tasks.models import Permission, Task
from tasks.models.project import Actor


def ping_url(user: Actor, task: Task, origin: str) -> str:
    """`origin` is where Dueline was reached. It counts unless DUELINE_URL is set."""
    access.require(user, Permission.EDIT, task.project_id)
    return f"{settings.DUELINE_URL or origin.rstrip('/')}/{PING_PATH}{pings.key_of(task)}"


def renew_ping_url(user: Actor, task: Task) -> None:
    access.require(user, Permission.EDIT, task.project_id)
    with engine_transaction():
        pings.renew_key(task)
        audit.record(user, "renew_ping_url", task, {"ping_url": audit.SECRET_CHANGED})
