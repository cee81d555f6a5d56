"""The broadcasts that a user has received."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from reports.models import Event, InboxItem
from tasks.models import Approval, Project
from tasks.models.project import Actor

MAX_ITEMS = 500


def items(user: Actor) -> QuerySet[InboxItem]:
    """The user's items, newest first, without those about tasks that they may no longer view."""
    if not isinstance(user, User):
        return InboxItem.objects.none()
    return InboxItem.objects.filter(user=user, task__project__in=Project.objects.visible_to(user))


def listed(user: Actor) -> QuerySet[InboxItem]:
    """As `items`, each with `is_over`."""
    return items(user).annotate(is_over=_is_over())


def unread(user: Actor) -> QuerySet[InboxItem]:
    return items(user).filter(read_at=None).exclude(_is_over())


def _is_over() -> Q:
    """It asked for an approval that can no longer be given. A new request has a new item."""
    requests = Approval.objects.awaited().filter(
        pk=OuterRef("execution_id"), asked_at__lte=OuterRef("created_at")
    )
    return Q(event=Event.APPROVAL) & ~Q(Exists(requests))


def mark_read(user: Actor, ids: Iterable[int] | None = None) -> int:
    """Mark these of the user's own items, or all of them. Returns how many were unread."""
    chosen = unread(user) if ids is None else unread(user).filter(pk__in=ids)
    return chosen.update(read_at=timezone.now())


def add(item: InboxItem) -> None:
    """Save the item, and delete its user's oldest items beyond MAX_ITEMS."""
    item.save()
    own = InboxItem.objects.filter(user=item.user_id)
    for first_dropped in own.values_list("pk", flat=True)[MAX_ITEMS : MAX_ITEMS + 1]:
        own.filter(pk__lte=first_dropped).delete()
