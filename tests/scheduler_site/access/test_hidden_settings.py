"""A message must not show a viewer the settings that the task's page hides from them."""

import pytest

from reports import outbox
from reports.rules import replace_reports
from scheduler_site.accounts import tokens
from tasks.details.old_text import without_settings
from tasks.engine import controls
from tasks.models import Execution, Membership, Role
from tests.support.api import API
from tests.support.factories import make_task
from tests.support.parts import free_port


def everything_shown(client, task):
    execution = Execution.objects.get(task=task)
    pages = ["/", "/history/", f"/executions/{execution.pk}/", "/inbox/", f"/tasks/{task.pk}/"]
    answers = [client.get(page) for page in pages]
    login = {"Authorization": f"Bearer {tokens.create(None, client.user).text}"}
    answers += [
        client.get(f"{API}executions{end}", headers=login) for end in ("", f"/{execution.pk}")
    ]
    assert {answer.status_code for answer in answers} == {200}
    return [answer.text for answer in answers]


def run_and_tell(engine, users, kind, settings):
    task = make_task("load", type=kind, config=settings)
    names = [user.username for user in users]
    replace_reports({task: [{"type": "broadcast", "when": ["error"], "users": names}]})
    controls.launch(task, "operator")
    engine.run_all()
    outbox._deliver(outbox._claim(outbox._due()), keeper=None)
    return task


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        ("command", {"command": "true", "directory": "/no/hush"}, "Cannot enter the directory"),
        ("command", {"command": "true", "shell": "hush"}, "Cannot start"),
        ("maintain", {"name": "hush"}, "no public maintain"),
    ],
)
def test_only_those_who_may_view_commands_read_a_setting_in_a_message(
    engine, client_with, other_project, kind, settings, cause
):
    viewer, operator = client_with("viewer"), client_with("operator")
    role = Role.objects.get(name="owner")
    Membership.objects.create(project=other_project, user=viewer.user, role=role)
    task = run_and_tell(engine, [viewer.user, operator.user], kind, settings)
    for text in everything_shown(viewer, task):
        assert cause in text
        assert "hush" not in text
    assert all("hush" in text for text in everything_shown(operator, task))


def test_a_viewer_reads_why_a_request_failed_and_not_its_url(engine, client_with):
    viewer, url = client_with("viewer"), f"http://127.0.0.1:{free_port()}/hush?key=hush"
    task = run_and_tell(engine, [viewer.user], "http", {"url": url})
    for text in everything_shown(viewer, task):
        assert "Connection refused" in text
        assert "hush" not in text


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("GET https://a.example/b?key=c d failed: Refused.", "GET (hidden) failed: Refused."),
        ("POST ${base}/b?key=c failed: Refused.", "POST (hidden) failed: Refused."),
        ("HTTP 302 Found. It redirects to /b?key=c", "HTTP 302 Found. It redirects to (hidden)"),
        (
            "The command was not started on db1. Cannot enter the directory /srv/a.b.",
            "The command was not started on db1. Cannot enter the directory (hidden).",
        ),
        ("Cannot start /opt/sh: Permission denied.", "Cannot start (hidden): Permission denied."),
        (
            "The project shop is not granted the maintain close.",
            "The project shop is not granted the maintain (hidden).",
        ),
        ("The maintain called exit(0).", "The maintain called exit(0)."),
    ],
)
def test_stored_messages_keep_their_cause_without_the_setting(stored, shown):
    assert without_settings(stored) == shown
