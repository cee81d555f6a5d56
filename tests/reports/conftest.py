"""Endings are announced here as the engine does it; test_end_to_end.py has the real thing."""

import uuid

import pytest
from django.contrib.auth.models import User
from django.db.models.functions import Now
from django.utils import timezone

from reports import outbox
from reports.models import Message
from reports.rules import replace_reports
from servers.models import Server
from tasks.db.lock import engine_transaction
from tasks.models import Execution, Membership, OutputChunk, Project, Role, Task
from tasks.signals import Ending, executions_ended

OPS = "ops@example.com"
EMAIL = {"type": "email", "when": ["error"], "server": "mail", "to": [OPS]}


def task_with(*rules, name="load", **fields):
    fields = {"type": "command", "config": {"command": "./load.sh"}} | fields
    task = Task.objects.create(name=name, **{"project": Project.objects.first()} | fields)
    replace_reports({task: rules})
    return task


def execution_of(task, status="error", output="", **fields):
    now = timezone.now()
    size = len(output.encode())
    fields = {"due_at": now, "finished_at": now, "attempt": 1, "output_bytes": size} | fields
    execution = Execution.objects.create(
        task=task, launch_key=uuid.uuid4().hex, status=status, **fields
    )
    if output:
        OutputChunk.objects.create(execution=execution, attempt=1, start=0, end=size, text=output)
    return execution


def announce(*executions, **ending):
    ending = {"failure_streak": 0, "recovered": False, "paused_task": False} | ending
    with engine_transaction():
        endings = [Ending(each, **ending) for each in executions]
        executions_ended.send(None, endings=endings, now=timezone.now())


def notify(web_url, service="json"):
    """Makes one try of a report to this web address, in the test's thread. Gives its message."""
    rule = {"type": "notify", "when": ["error"], "url": web_url.replace("http", service, 1)}
    task = Task.objects.filter(name="load").first() or task_with()
    replace_reports({task: [rule]})
    announce(execution := execution_of(task))
    outbox._deliver(outbox._claim(execution.outbox.all()), keeper=None)
    return execution.outbox.get()


def member(name, role):
    user = User.objects.create_user(name, f"{name}@example.com")
    if role:
        project, role = Project.objects.get(name="default"), Role.objects.get(name=role)
        Membership.objects.create(project=project, user=user, role=role)
    return user


@pytest.fixture
def deliver(transactional_db, shared_keeper):
    """Sends everything that is pending, whatever its backoff, and gives the newest message."""

    def deliver():
        Message.objects.filter(claim="").update(next_try_at=Now())
        outbox.finish(shared_keeper, 120)
        return Message.objects.order_by("pk").last()

    yield deliver
    Message.objects.all().delete()
    outbox.finish(shared_keeper, 120)


@pytest.fixture
def mail(deliver, mail_server):
    Server.objects.create(name="mail", **mail_server.definition)
    yield mail_server
    mail_server.speaks.set()
