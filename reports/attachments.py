"""What a mail attaches: the task's result, and the files that were read as its attempt ended.

Files are stored before the attempt's result, and kept until no mail can need them. So a try hours
later, or on another worker, sends what the attempt left.
"""

import mimetypes
import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.text import slugify
from django.utils.translation import gettext as _

from reports.models import Attachment, Event, Message, Report
from tasks import output
from tasks.db.lock import turn_to_write
from tasks.db.prepared import prepared
from tasks.models import Dependency, Execution
from tasks.runtime.attachments import MAX_ATTACHMENT, CollectedFile

_AFTER_A_SUCCESS = {Event.OK, Event.WARNING, Event.RECOVERED, Event.OUTPUT}
_RESULT_TYPES = {"csv": "text/csv", "json": "application/json"}


@dataclass(frozen=True)
class File:
    name: str
    content: bytes = field(repr=False)
    media_type: str
    charset: str = ""


@dataclass
class Enclosures:
    files: list[File] = field(default_factory=list)
    #: Sentences for the mail, on what is missing or altered.
    notes: list[str] = field(default_factory=list)


def wanted(projects: dict[int, int], **_: Any) -> dict[int, tuple[list[str], list[str]]]:
    """Answers `tasks.signals.files_wanted`."""
    rules = _rules(projects.keys(), set(projects.values()))
    if not any(attach for *_owner, _when, attach in rules):
        return {}
    own: dict[int, list[list[Any]]] = defaultdict(list)
    defaults: dict[int, list[list[Any]]] = defaultdict(list)
    for task_id, project_id, *rule in rules:
        (own[task_id] if task_id else defaults[project_id]).append(rule)
    # A step can still fail a task whose own work has succeeded.
    parents = set(Dependency.objects.filter(parent__in=projects).values_list("parent", flat=True))
    found = {}
    for pk, project_id in projects.items():
        its = [
            (when, each)
            for when, attach in own[pk] or defaults[project_id]
            for each in attach or ()
        ]
        on_success = (each for when, each in its if pk in parents or _AFTER_A_SUCCESS & set(when))
        found[pk] = (
            list(dict.fromkeys(each for _when, each in its)),
            list(dict.fromkeys(on_success)),
        )
    return found


@prepared
def _rules(
    task_ids: Collection[int], project_ids: Collection[int]
) -> QuerySet[Report, tuple[Any, ...]]:
    reports = Report.objects.filter(Q(task__in=task_ids) | Q(project__in=project_ids))
    return reports.values_list("task", "project", "when", "attach")


def store(execution_id: int, attempt: int, files: Sequence[CollectedFile], **_: Any) -> None:
    """Receives `tasks.signals.files_collected`. An adopter may have read them a second time."""
    _needless().delete()
    Attachment.objects.filter(execution=execution_id).delete()
    for each in files:
        Attachment.objects.create(execution_id=execution_id, attempt=attempt, **vars(each))


def drop_needless() -> None:
    with turn_to_write():
        _needless().delete()


def _needless() -> QuerySet[Attachment]:
    """Files that no mail needs. The next storing, sending or pruning deletes them."""
    unsent = Message.objects.filter(state__in=Message.UNSENT, attach__isnull=False)
    ended = Attachment.objects.exclude(
        Exists(Execution.objects.live().filter(pk=OuterRef("execution")))
    )
    return ended.exclude(Exists(unsent.filter(execution=OuterRef("execution"))))


def enclosures_of(message: Message) -> Enclosures:
    enclosures = Enclosures()
    if execution := message.execution:
        if message.attach_result:
            _add_result(enclosures, execution, message)
        if message.attach:
            _add_files(enclosures, execution, message.attach)
    return enclosures


def _add_result(enclosures: Enclosures, execution: Execution, message: Message) -> None:
    """Work that returns nothing, such as a command, has its output as its result."""
    content = (execution.result or output.text(execution, execution.attempt)).encode()
    kind = execution.result_format if execution.result else "text"
    if len(content) > MAX_ATTACHMENT:
        enclosures.notes.append(_("The result was too large to attach."))
    elif content:
        task = slugify(message.task.name, allow_unicode=True) or "result"
        name = f"{task}-{message.date}.{kind if kind in _RESULT_TYPES else 'txt'}"
        enclosures.files.append(File(name, content, _RESULT_TYPES.get(kind, "text/plain"), "utf-8"))
    elif execution.finished_at:
        enclosures.notes.append(_("There is no result or output to attach."))


def _add_files(enclosures: Enclosures, execution: Execution, patterns: Sequence[str]) -> None:
    rows = Attachment.objects.filter(execution=execution, attempt=execution.attempt).order_by("pk")
    unread = dict.fromkeys(patterns)
    for row in rows:
        if its := set(row.patterns).intersection(patterns):
            unread = {each: None for each in unread if each not in its}
            if row.note:
                enclosures.notes.append(row.note)
            if row.content is not None:
                name = posixpath.basename(row.path)
                enclosures.files.append(File(name, bytes(row.content), _media_type(name)))
    if unread:
        text = _(
            "Nothing is attached for %s: the work did not run to an end on a host, or the files "
            "are not kept."
        )
        enclosures.notes.append(text % ", ".join(unread))


def _media_type(name: str) -> str:
    kind, compression = mimetypes.guess_type(f"/{name}")
    # A part of these two types may not be in base64.
    is_usable = kind and not compression and not kind.startswith(("message/", "multipart/"))
    return kind if kind and is_usable else "application/octet-stream"
