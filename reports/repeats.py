"""Keeps one cause from being reported again and again to the same people.

It goes by recipients, not by reports: 200 tasks that wait for one failure may each have a report of
their own. A message loses the recipients who have been told, and is left out if none remains.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from reports.models import Event, Message, Notice, Report
from reports.occasions import Occasion
from tasks import access
from tasks.db import bulk
from tasks.models import Attention, Permission
from tasks.models.attention import cause_of, task_and_date_of
from tasks.models.status import FAILURES
from tasks.signals import AtRisk

#: A cause that still holds work up after this long is reported again.
NOTICES_KEPT = timedelta(days=31)


class Topics(NamedTuple):
    """What a message is about. A topic is a cause, perhaps followed by `|` and a closer key."""

    #: What its recipients know of once it is sent.
    tells: Sequence[str] = ()
    #: It is not for those who know of this topic.
    unless: str = ""
    #: It is only for those who know of this topic.
    only_if: str = ""
    #: It tells of a failure, so the workflows around its execution need not.
    is_failure: bool = False
    #: The `cause` that stands for its own task and date. Whoever was spared all of the trouble
    #: there, as old news, is spared the recovery too.
    place: str = ""
    #: A second `unless`.
    unless_also: str = ""
    #: It was held first, and so tells that nobody has answered.
    is_escalation: bool = False


def topics_of(occasion: Occasion, event: str, report: Report) -> Topics:
    return _topics_of(occasion, event, report)._replace(is_escalation=report.holds(event))


def _topics_of(occasion: Occasion, event: str, report: Report) -> Topics:
    execution, ending = occasion.execution, occasion.ending
    own, escalation = cause_of(occasion.task.pk, occasion.date), f"escalation:{occasion.task.pk}"
    if occasion.risk:
        return _topics_of_risk(occasion.risk, report)
    if event == Event.RECOVERED:
        # A streak of failures may have begun on another date.
        place = "" if ending and ending.previous_streak else own
        return Topics(only_if=escalation if report.after else "", place=place)
    tells = [escalation] if report.holds(event) else []
    cause = _for_its_date(occasion)
    if event == Event.LATE:
        late = f"{cause or own}|late"
        return Topics([*tells, late], late if cause else "", place=own)
    if Event.FAILED not in occasion.events or execution is None:
        return Topics([*tells, own] if event == Event.MISSED else tells)
    if cause:
        is_repeat = event in (Event.FAILED, *FAILURES)
        return Topics([*tells, own, cause], cause if is_repeat else "", is_failure=True, place=own)
    # Another file that fails, or another step, is another failure.
    failure = f"{own}|{_digest(f'{execution.file} {execution.failed_step}')}"
    is_repeat = event == Event.FAILED and not (ending and ending.paused_task)
    return Topics([*tells, own, failure], failure if is_repeat else "", is_failure=True, place=own)


def _topics_of_risk(risk: AtRisk, report: Report) -> Topics:
    """Risks that one prediction finds for one cause share a report. A later one is news.

    So is one of another project, since an address is not told the names of that one's tasks.
    """
    # With the prefix, a new failure of the task does not make `forget` drop these.
    escalated = f"risk {cause_of(risk.task.pk, risk.day)}|escalated"
    finding = f"{risk.task.project_id} {risk.day} {risk.seen_at.timestamp()}"
    shared = f"risk {risk.cause}|{finding} {report.after or 0}"
    if not report.after:
        return Topics([shared], shared)
    return Topics([shared, escalated], shared, unless_also=escalated)


def _for_its_date(occasion: Occasion) -> str:
    """The topic of its cause. A file, a lock or Monday's failure may hold up several dates."""
    cause, day = occasion.cause, occasion.date
    if root := task_and_date_of(cause):
        return cause if root[1] == day else f"{cause}|{day}"
    return _digest(f"{cause} {day}") if cause else ""


def forget(causes: Collection[str]) -> None:
    """A new failure of each has begun, so what was told of an earlier one no longer counts."""
    for some in bulk.batches(causes):
        is_old = Q(told_at__lt=timezone.now() - NOTICES_KEPT)
        Notice.objects.filter(Q(cause__in=some) | is_old).delete()


def news_among(messages: Sequence[Message]) -> list[Message]:
    """The messages that are news to someone, addressed to those alone, who then count as told."""
    about = [(message, Topics(*message.topics or ())) for message in messages]
    named = {topic for _, each in about for topic in (*each.tells, each.only_if, each.place)}
    known = _notices(named - {""})
    told_below = _told_of_steps([message for message in messages if message.event == Event.FAILED])
    viewable = _projects_by_user({pk for m, each in about if each.tells for pk in m.user_ids})
    news, notices = [], []
    for message, topics in about:
        recipients = dict(_recipients(message))
        untold = recipients.keys() - known[topics.unless] - known[topics.unless_also]
        if topics.only_if:
            untold &= known[topics.only_if]
        if message.event == Event.FAILED and message.execution_id:
            untold -= told_below[message.execution_id]
        reached = _reached(message, viewable)
        learned = dict.fromkeys(topics.tells, reached)
        spared, heard = f"{topics.place}|spared", f"{topics.place}|heard"
        if message.event == Event.RECOVERED:
            untold -= known[spared] - known[heard]
        elif topics.place:
            learned |= {spared: reached - untold, heard: reached & untold}
        for topic, keys in learned.items():
            notices += [_notice(topic, key) for key in keys - known[topic]]
            known[topic] |= keys
        if topics.is_failure and message.execution:
            for ancestor in message.execution.ancestor_ids:
                told_below[ancestor] |= reached
        if untold or not recipients:
            wanted = {recipients[key] for key in untold}
            message.to = [address for address in message.to if address in wanted]
            message.user_ids = [pk for pk in message.user_ids if pk in wanted]
            news.append(message)
    bulk.insert(notices)
    _end_escalations([(message, each.only_if) for message, each in about if each.only_if])
    return news


def _end_escalations(recoveries: Sequence[tuple[Message, str]]) -> None:
    """Forget who was escalated to, unless another date of the task has yet to recover."""
    troubles = Attention.objects.filter(kind__in=(*Attention.OPEN_FAILURES, Attention.Kind.LATE))
    for message, topic in recoveries:
        if not troubles.filter(task=message.task_id).exclude(date=message.business_date).exists():
            Notice.objects.filter(cause=topic).delete()


def _recipients(message: Message) -> Iterator[tuple[str, str | int]]:
    """A key for each recipient, with the address or the user's id if it is one."""
    if message.url:
        yield f"url {salted_hmac('report', message.url).hexdigest()}", ""
    elif message.maintain:
        yield f"maintain {message.maintain}", ""
    for address in message.to:
        yield f"address {address.lower()}", address
    for pk in message.user_ids:
        yield f"{message.type} {pk}", pk


def _notice(topic: str, recipient: str) -> Notice:
    return Notice(cause=topic.partition("|")[0], topic=topic, recipient=recipient)


def _notices(topics: Collection[str]) -> defaultdict[str, set[str]]:
    """Who knows of each topic."""
    known = defaultdict(set)
    for some in bulk.batches({topic.partition("|")[0] for topic in topics}):
        rows = Notice.objects.filter(cause__in=some, told_at__gte=timezone.now() - NOTICES_KEPT)
        for topic, recipient in rows.values_list("topic", "recipient"):
            known[topic].add(recipient)
    return known


def _told_of_steps(messages: Sequence[Message]) -> defaultdict[int, set[str]]:
    """For each workflow, who has been sent the report of a failure below it."""
    workflows = [
        each.execution for each in messages if each.execution and each.execution.failed_step
    ]
    failed = Q(execution__status__in=FAILURES) | ~Q(execution__failed_step="")
    sent = [
        message
        for roots in bulk.batches({each.root_id or each.pk for each in workflows})
        for message in Message.objects.filter(failed, execution__root__in=roots, held_until=None)
        .exclude(event=Event.LATE)
        .select_related("task", "execution")
        .only("type", "to", "user_ids", "url", "maintain", "task__project", "execution__lineage")
    ]
    viewable = _projects_by_user({pk for message in sent for pk in message.user_ids})
    told: defaultdict[int, set[str]] = defaultdict(set)
    for message in sent:
        for ancestor in message.execution.ancestor_ids if message.execution else ():
            told[ancestor] |= _reached(message, viewable)
    return told


def _reached(message: Message, viewable: dict[int, set[int]]) -> set[str]:
    """The recipients' keys, less the users who may not view the task, and so are sent nothing."""
    return {
        key
        for key, who in _recipients(message)
        if not isinstance(who, int) or message.task.project_id in viewable.get(who, ())
    }


def _projects_by_user(user_ids: Collection[int]) -> dict[int, set[int]]:
    return {
        user.pk: set(access.projects_where(user, Permission.VIEW).values_list("pk", flat=True))
        for user in User.objects.filter(pk__in=user_ids)
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
