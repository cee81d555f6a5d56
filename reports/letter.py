"""What an outbox message says, whichever channel carries it."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from django.conf import settings
from django.db.models import Q
from django.template.loader import render_to_string
from django.utils.html import escape
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _

from calendars.zones import format_moment
from reports import placeholders
from reports.audience import Visibility
from reports.facts import facts_of
from reports.forms import DEFAULT_TITLE
from reports.models import ESCALATING, Event, Message, Report
from reports.repeats import Topics
from tasks import output
from tasks.blocking import Blocked, Waiter, blocked_by, held_up_with
from tasks.details import Detail, Hidden, TaskRef, storage
from tasks.models import Attention, Execution, Status, Task
from tasks.readers import launchers_of

OUTPUT_TAIL = 8000
MAX_STEPS = 200
_BLOCKED_NAMED = 20
_DATES_NAMED = 5

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


class Letter:
    def __init__(self, message: Message) -> None:
        self.message = message
        self.facts = facts_of(message)
        self._own_detail = storage.decode(self.facts.detail, message.detail_codes, message.task_id)
        self.parameters = placeholders.parameters_of(message)
        self._values = placeholders.values_for(message, self.facts, self.parameters)

    def values(self, visibility: Visibility) -> dict[str, str]:
        hidden = dict.fromkeys(
            visibility.hidden_parameters - placeholders.RESERVED.keys(), _("(hidden)")
        )
        return (
            self._values
            | hidden
            | {
                "command": self.facts.command if visibility.commands else "",
                "statusDetail": self._detail(visibility),
            }
        )

    def title(self, visibility: Visibility) -> str:
        own, default = (
            placeholders.one_line(placeholders.substitute(template, self.values(visibility)))
            for template in (self.message.title, self._default_title)
        )
        return own or default

    @property
    def _default_title(self) -> str:
        """Mail filters and programs go by the status. Only people read a broadcast."""
        if self.message.type != Report.Type.BROADCAST:
            return DEFAULT_TITLE
        in_words: dict[str, str] = {
            Event.AT_RISK: _("${taskName} may miss its deadline for ${businessDate}"),
            Event.APPROVAL: _("${taskName} awaits approval for ${businessDate}"),
            Event.FAILED: _("${taskName} is stuck for ${businessDate}"),
        }
        return in_words.get(self.facts.status, DEFAULT_TITLE)

    def text(self, visibility: Visibility, escape: Callable[[str], str] = str) -> str:
        return placeholders.substitute(self.message.text, self.values(visibility), escape)

    def short_text(self, visibility: Visibility) -> str:
        """The text for channels that do not show the mail's table, steps and output."""
        lines = [self.text(visibility) or self._detail(visibility), *self.notices(visibility)]
        return "\n".join(filter(None, lines))

    def plain(self, visibility: Visibility, notes: Sequence[str] = ()) -> str:
        context = self._mail_context(visibility, notes) | {"text": self.text(visibility)}
        return _printable(render_to_string("reports/email.txt", context)).strip() + "\n"

    def html(self, visibility: Visibility, notes: Sequence[str] = ()) -> str:
        # The report's own text is its author's HTML; only the values are escaped.
        context = self._mail_context(visibility, notes) | {
            "text": mark_safe(self.text(visibility, escape))
        }
        return _printable(render_to_string("reports/email.html", context))

    def notices(self, visibility: Visibility) -> list[str]:
        facts = self.facts
        notices = []
        if self._is_unanswered:
            since = self._time(self.message.created_at)
            notices.append(_("Nobody has acknowledged this or put it right since %s.") % since)
        if facts.recovered:
            notices.append(_("The task has recovered."))
            if dates := self._dates_still_failing:
                notices.append(_("It has yet to be put right for %s.") % dates)
        if facts.failure_streak > 1:
            notices.append(_("It has failed %d times in a row.") % facts.failure_streak)
        if facts.paused_task:
            notices.append(_("The task is now paused, and stays so until someone unpauses it."))
        may_know = partial(self._may_know, visibility)
        if (blocked := self._blocked.only(may_know)).waiters:
            notices.append(blocked.sentence(_BLOCKED_NAMED))
        if (others := self._held_up_too.only(may_know)).waiters:
            notices.append(_("The same cause holds up %s.") % others.listed(_BLOCKED_NAMED))
        return notices

    def _may_know(self, visibility: Visibility, waiter: Waiter) -> bool:
        is_near = visibility.is_user or waiter.project_id == self.message.task.project_id
        return is_near and waiter.task not in visibility.hidden.tasks

    @property
    def link(self) -> str:
        if not settings.DUELINE_URL:
            return ""
        # Spelled out, because reversing would load every screen into the worker.
        if self.message.event == Event.AT_RISK:
            return f"{settings.DUELINE_URL}/day/?date={self.message.date}"
        if self.message.execution_id is None:
            return f"{settings.DUELINE_URL}/tasks/{self.message.task_id}/"
        page = "approval/" if self.message.event == Event.APPROVAL else ""
        # With the task's id, the link still leads somewhere once the execution is pruned.
        address = f"/executions/{self.message.execution_id}/{page}?task={self.message.task_id}"
        return f"{settings.DUELINE_URL}{address}"

    @cached_property
    def steps(self) -> list[Execution]:
        """The members and dependencies of the last attempt, with one more than is shown."""
        execution = self.message.execution
        if execution is None:
            return []
        steps = Execution.objects.filter(parent=execution, parent_attempt=execution.attempt)
        columns = ("task__name", "task__project", "status", "detail", "detail_codes")
        return list(steps.select_related("task").only(*columns).order_by("step")[: MAX_STEPS + 1])

    @property
    def step_projects(self) -> set[int]:
        return {step.task.project_id for step in self.steps}

    @property
    def details(self) -> list[Detail]:
        """The details that the letter quotes: its execution's, and those of the steps."""
        return [self._own_detail, *(step.coded_detail for step in self.steps)]

    @property
    def named_tasks(self) -> list[TaskRef]:
        """The tasks that the letter may name outside its details."""
        waiters = (*self._blocked.waiters, *self._held_up_too.waiters)
        return [*self._launcher, *(waiter.task for waiter in waiters)]

    @cached_property
    def _blocked(self) -> Blocked:
        """What waits for the task, or for a workflow around it, as the message is sent."""
        message = self.message
        if message.event not in ESCALATING and not (
            message.execution and message.execution.has_failed
        ):
            return Blocked()
        around = Execution.objects.filter(
            pk__in=message.execution.ancestor_ids if message.execution else ()
        )
        return blocked_by({message.task_id, *around.values_list("task", flat=True)}, message.date)

    @cached_property
    def _held_up_too(self) -> Blocked:
        """The tasks that this report stands for too, since one cause is reported once."""
        row = Attention.objects.filter(pk=self.message.attention_id or 0).exclude(cause="").first()
        return held_up_with(row, self._blocked) if row else Blocked()

    @cached_property
    def _is_unanswered(self) -> bool:
        """An escalation that gets through only at a later try may have been answered by then."""
        row = Attention.objects.filter(pk=self.message.attention_id or 0)
        return Topics(*self.message.topics or ()).is_escalation and row.exists()

    @cached_property
    def _dates_still_failing(self) -> str:
        rows = Attention.objects.filter(task=self.message.task_id, kind__in=Attention.OPEN_FAILURES)
        dates = rows.order_by("-date").values_list("date", flat=True).distinct()[: _DATES_NAMED + 1]
        named = [str(day) for day in dates]
        return ", ".join(named[:_DATES_NAMED]) + ("…" if named[_DATES_NAMED:] else "")

    @cached_property
    def _launcher(self) -> list[TaskRef]:
        """The parent's task if the execution is a step; otherwise an empty list."""
        return list(launchers_of(filter(None, [self.message.execution])).values())

    def _detail(self, visibility: Visibility) -> str:
        is_anyone = self.message.event == Event.AT_RISK and not visibility.is_user
        return self._own_detail.worded(self._strangers if is_anyone else visibility.hidden)

    @cached_property
    def _strangers(self) -> Hidden:
        """A critical path can lead through any project, by a pool or a slot.

        An address or a URL is told only of its own project, and of what the task waits for.
        """
        named, task = self._own_detail.named_tasks, self.message.task
        known = Task.with_deleted.filter(
            Q(project=task.project_id) | Q(waiters__task=task), pk__in=[each.id for each in named]
        )
        ids = set(known.values_list("pk", flat=True))
        return Hidden(frozenset(each for each in named if each.id not in ids))

    @cached_property
    def _output(self) -> str:
        if self.message.execution is None:
            return ""
        text = output.tail(self.message.execution, OUTPUT_TAIL).text[-OUTPUT_TAIL:]
        return _TERMINAL_CODES.sub("", text).rstrip()

    def _mail_context(self, visibility: Visibility, notes: Sequence[str]) -> dict[str, Any]:
        # A step's detail can quote its output, so it is left out for a step of another project.
        steps = [
            {
                "name": step.task.name,
                "status": Status(step.status).label,
                "detail": placeholders.one_line(step.coded_detail.worded(visibility.hidden))
                if step.task.project_id == self.message.task.project_id
                else "",
            }
            for step in self.steps[:MAX_STEPS]
            if step.task.project_id not in visibility.hidden_projects
        ]
        return {
            "title": self.title(visibility),
            "notices": [*self.notices(visibility), *notes],
            "details": [(label, value) for label, value in self._table(visibility) if value],
            "steps": steps,
            "has_more_steps": len(self.steps) > MAX_STEPS,
            "output": self._output if visibility.output else "",
            "link": self.link,
        }

    def _table(self, visibility: Visibility) -> list[tuple[str, str]]:
        facts, execution = self.facts, self.message.execution
        details = [
            (_("Task"), facts.task_name),
            (_("Description"), facts.description),
            (_("Project"), self.message.task.project.name),
            (_("Command"), self.values(visibility)["command"]),
            (_("Business date"), str(self.message.date)),
            (_("Status"), str(Event(facts.status).label)),
            (_("Detail"), self._detail(visibility)),
        ]
        if execution is None:
            return details
        launched_by = (
            execution.launched_by if visibility.hidden.tasks.isdisjoint(self._launcher) else ""
        )
        return [
            *details,
            (_("Execution"), str(execution.pk)),
            (_("Launched by"), launched_by or execution.get_trigger_display()),
            (_("Due"), self._time(execution.due_at)),
            (_("Started"), self._time(execution.started_at)),
            (_("Ended"), self._time(execution.finished_at)),
            (_("Worker"), execution.worker_name),
            (_("Exit code"), "" if execution.exit_code is None else str(execution.exit_code)),
        ]

    def _time(self, moment: datetime | None) -> str:
        return format_moment(moment, self.message.task.zone)


def _printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("\ufffd", text)
