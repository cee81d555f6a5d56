"""Which actions apply to an execution, or to a task on a date. `admin/actions/` has the rules."""

import datetime
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import NamedTuple

from django.urls import URLPattern
from django.utils.functional import Promise

from scheduler_site.admin.parts.rights import Rights
from scheduler_site.templatetags.screens import address
from tasks.models import Execution, Permission, Task
from tasks.models.project import Actor

_PACKAGE = "scheduler_site.admin.actions"


class Subject(NamedTuple):
    """A task; a task on a business date; or an execution, with its task and date."""

    task: Task
    date: datetime.date | None = None
    #: It may have been read with `light()`.
    execution: Execution | None = None

    @classmethod
    def of(cls, execution: Execution) -> "Subject":
        return cls(execution.task, execution.date, execution)

    @property
    def menu_url(self) -> str:
        """A dialog with all its offers, for a list that is too long to work them out."""
        if self.execution:
            return address(self.execution.pk, "admin:execution_actions")
        query = f"?date={self.date}" if self.date else ""
        return address(self.task.pk, "admin:task_actions") + query


@dataclass(frozen=True)
class Offer:
    #: The name of its dialog's URL, which takes one id.
    view: str
    label: str | Promise
    icon: str
    #: The lowest comes first. Up to 19 for what is plainly next (approve, release), to 49 for
    #: repairs, to 79 for holding back and stopping, and above that for notes.
    order: int
    #: Picks the subjects that it applies to, in a number of queries that does not grow with them.
    applies: Callable[[Sequence[Subject], Actor], Iterable[Subject]]
    #: Its URL takes the task's id and `?date=`. Otherwise it takes the execution's id, and the
    #: offer is asked only about subjects with an execution.
    is_for_task: bool = False
    permission: str = Permission.LAUNCH
    is_dangerous: bool = False

    @property
    def is_likely(self) -> bool:
        """Whether it deserves a button of its own in a list."""
        return self.order < 50


class Button(NamedTuple):
    offer: Offer
    subject: Subject

    @property
    def url(self) -> str:
        task, day, execution = self.subject
        if execution and not self.offer.is_for_task:
            return address(execution.pk, self.offer.view)
        return address(task.pk, self.offer.view) + (f"?date={day}" if day else "")


def offers_for(
    user: Actor, subjects: Iterable[Subject], rights: Rights | None = None
) -> dict[Subject, list[Button]]:
    """Each subject's buttons, the likeliest first. Show them with `screens/parts/offers.html`."""
    rights = rights or Rights(user)
    held = {subject: rights.of(subject.task.project_id) for subject in subjects}
    found: dict[Subject, list[Button]] = defaultdict(list)
    for offer in _offers():
        asked = [
            subject
            for subject, permissions in held.items()
            if offer.permission in permissions and (offer.is_for_task or subject.execution)
        ]
        for subject in offer.applies(asked, user) if asked else ():
            found[subject].append(Button(offer, subject))
    return found


def action_urls() -> list[URLPattern]:
    return [url for module in _modules() for url in getattr(module, "urlpatterns", ())]


@cache
def _offers() -> list[Offer]:
    offers = [offer for module in _modules() for offer in module.OFFERS]
    return sorted(offers, key=lambda offer: offer.order)


def _modules() -> list[ModuleType]:
    found = iter_modules(import_module(_PACKAGE).__path__)
    return [import_module(f"{_PACKAGE}.{module.name}") for module in found]
