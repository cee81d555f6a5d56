from datetime import timedelta

import pytest

from reports.models import InboxItem
from scheduler_site.admin.parts.execution_links import with_links
from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.models import Execution
from tests.support.factories import make_task
from tests.support.screens import HTMX

pytestmark = pytest.mark.django_db


def test_only_what_the_user_can_open_becomes_a_link(client_with, other_project):
    own = controls.launch(make_task("load"), "operator").pk
    hidden = controls.launch(make_task("wages", project=other_project), "operator").pk
    text = f"<b>Execution {own}</b>, execution {hidden}, execution 999, execution {'9' * 30}"
    (html,) = with_links(client_with("viewer").user, [text])
    assert html.startswith(
        f'&lt;b&gt;<a class="dl-link" href="/executions/{own}/">Execution {own}<'
    )
    assert html.count("<a ") == 1


def test_why_and_a_queued_execution_link_to_the_one_that_they_name(admin_client):
    task = make_task("load")
    first = controls.launch(task, "operator")
    link = f'href="/executions/{first.pk}/">execution {first.pk}</a>'
    assert link in admin_client.get(f"/tasks/{task.pk}/?at={first.due_at:%Y-%m-%dT%H:%M}").text
    second = controls.launch(task, "operator")
    assert link in admin_client.get(f"/executions/{second.pk}/").text
    assert link in admin_client.get("/").text


def test_nothing_leads_to_not_found_once_successes_are_pruned(
    admin_client, admin_user, client_with, engine, monkeypatch, other_project
):
    monkeypatch.setattr(pruning, "GRACE", timedelta(seconds=-1))
    task = make_task("load", log="failures", project=other_project)
    broadcast, last = (controls.launch(task, "operator").pk for _ in range(2))
    engine.run_all()
    assert f'href="/executions/{last}/"' in admin_client.get("/tasks/").text
    pruning.prune()
    assert not Execution.objects.exists()
    InboxItem.objects.create(user=admin_user, task=task, execution_id=broadcast)
    for address in ("/tasks/", f"/tasks/{task.pk}/"):
        assert "/executions/" not in admin_client.get(address).text
    outsider = client_with("owner")
    for pk in (broadcast, last):
        address = f"/executions/{pk}/"
        page = admin_client.get(address, follow=True)
        assert page.redirect_chain == [(f"/tasks/{task.pk}/", 302)]
        assert f"Execution {pk} is no longer stored. This task is set to keep no" in page.text
        assert admin_client.get(address, headers=HTMX).status_code == 404
        assert outsider.get(address).status_code == 404


@pytest.mark.parametrize("page", ["", "approval/"])
def test_a_mailed_link_to_a_pruned_execution_leads_to_its_task(
    admin_client, client_with, other_project, page
):
    task = make_task("load", project=other_project)
    address = f"/executions/{controls.launch(task, 'operator').pk}/{page}?task={task.pk}"
    Execution.objects.all().delete()
    answer = admin_client.get(address, follow=True)
    assert answer.redirect_chain == [(f"/tasks/{task.pk}/", 302)]
    assert "is no longer stored." in answer.text
    assert client_with("owner").get(address).status_code == 404
    assert admin_client.get(f"{address}x").status_code == 404
