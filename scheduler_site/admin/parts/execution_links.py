"""Links to executions, which may have been pruned or belong to a project that is hidden."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from reports import inbox
from scheduler_site.admin.parts.filters import MAX_ID
from scheduler_site.admin.parts.lookups import is_id
from tasks.details import Detail, Hidden, TaskRef
from tasks.models import Execution, Task
from tasks.models.project import Actor
from tasks.readers import hidden_from

_MENTION = re.compile(r"\b[Ee]xecution ([0-9]{1,18})\b")


def with_links(user: Actor, texts: Sequence[str]) -> list[SafeString]:
    """As HTML, in which "execution 12" is a link if the user can open that execution."""
    mentioned = {int(number) for text in texts for number in _MENTION.findall(text)}
    visible = Execution.objects.visible_to(user).filter(pk__in=mentioned)
    openable = set(visible.values_list("pk", flat=True))

    def link(mention: re.Match[str]) -> str:
        if (pk := int(mention[1])) not in openable:
            return mention[0]
        address = reverse("admin:execution", args=[pk])
        return format_html('<a class="dl-link" href="{}">{}</a>', address, mention[0])

    return [SafeString(_MENTION.sub(link, escape(text))) for text in texts]


@dataclass(frozen=True)
class _Marking(Hidden):
    """Words some tasks as marks, so that their names are told from the same words in other text."""

    marks: tuple[tuple[TaskRef, str], ...] = ()

    def name_of(self, task: TaskRef) -> str:
        return dict(self.marks).get(task) or super().name_of(task)


def with_task_links(user: Actor, detail: Detail) -> SafeString:
    """As `with_links`, and each task that the detail names is a link too, if it can be opened."""
    visible = Task.objects.visible_to(user).filter(pk__in=[task.id for task in detail.named_tasks])
    openable = set(visible.values_list("pk", flat=True))
    marks = {task: secrets.token_hex() for task in detail.named_tasks if task.id in openable}
    hidden = hidden_from(user, [detail])
    text = detail.worded(_Marking(**vars(hidden), marks=tuple(marks.items())))
    html: str = with_links(user, [text])[0]
    for task, mark in marks.items():
        address = reverse("admin:task", args=[task.id])
        link = format_html('<a class="dl-link" href="{}">{}</a>', address, task.name)
        html = html.replace(mark, link)
    return SafeString(html)


def instead_of_pruned(request: HttpRequest, pk: int) -> str | None:
    """The URL of a pruned execution's task, if the address, its state or a broadcast links them."""
    if pk > MAX_ID or Execution.objects.filter(pk=pk).exists():
        return None
    tasks = Task.objects.visible_to(request.user)
    broadcasts = inbox.items(request.user).filter(execution_id=pk)
    badges = Q(state__last_execution_id=pk) | Q(state__attention_execution_id=pk)
    mailed = Q(pk=given) if is_id(given := request.GET.get("task", "")) else Q()
    task = tasks.filter(mailed | badges | Q(pk__in=broadcasts.values("task"))).first()
    if task is None:
        return None
    text = _("Execution %d is no longer stored.") % pk
    if task.log == Task.Log.FAILURES:
        text += " " + _("This task is set to keep no successes.")
    messages.info(request, text)
    return reverse("admin:task", args=[task.pk])
