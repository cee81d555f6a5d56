from datetime import time

import pytest

from tasks.engine import controls
from tests.support.factories import make_task
from tests.support.screens import words

pytestmark = pytest.mark.django_db


def test_both_ends_of_a_wait_are_shown_but_no_hidden_task(client_with, other_project):
    extract, gone = make_task("extract"), make_task("gone")
    wages = make_task("wages", project=other_project, outputs=["total"])
    either = [gone, {"file": "/in/<b>.csv", "settle": 30}]
    total = {"name": "total", "source": "output", "value": "wages.total"}
    waits = [{"awaited": extract, "date": "previous"}, wages, either]
    load = make_task("load", waits_for=waits, parameters=[total])
    make_task("wages-report", project=other_project, waits_for=[load])
    make_task("tell", waits_for=[{"awaited": load, "ends": "failure"}])
    controls.delete([gone])

    page = client_with("viewer").get(f"/tasks/{load.pk}/")

    assert "extract · on success, for the previous date (hidden) One of gone delete Deleted" in (
        words(page)
    )
    assert "The file /in/<b>.csv · unchanged for 30 s" in words(page)
    assert "What waits for it tell · on failure" in words(page)
    assert f'href="/tasks/{extract.pk}/"' in page.text
    assert f'href="/tasks/{gone.pk}/"' not in page.text
    assert "wages" not in page.text


def test_a_waiter_says_with_links_what_it_waits_for_and_until_when(admin_client, clock, engine):
    clock.set("2027-01-05 01:00")
    # The name is also a word of the sentence, and is a link only where it stands for the task.
    extract = make_task("for")
    load = make_task("load", waits_for=[extract], wait_until_time=time(5))
    controls.launch(extract, "operator")
    failed = engine.finish(engine.claim()[0], "error")
    waiter = controls.launch(load, "operator")

    page = admin_client.get(f"/executions/{waiter.pk}/")

    assert f'waits for <a class="dl-link" href="/tasks/{extract.pk}/">for</a>, which' in page.text
    assert f'href="/executions/{failed.pk}/"' in page.text
    assert "Waits until Tue 5 Jan, 05:00 UTC · in 4 h Then it ends as a timeout." in words(page)
    assert "waits for for, which failed" in words(admin_client.get("/history/"))


def test_the_graphs_put_a_member_to_the_right_of_those_it_waits_for(admin_client, engine):
    first = make_task("first")
    left, right = (make_task(name, waits_for=[first]) for name in ("left", "right"))
    join = make_task("join", waits_for=[left, right])
    group = make_task("night", members=[join, first, left, right], config={"mode": "parallel"})
    root = controls.launch(group, "operator")
    engine.run_all()

    for address in (f"/tasks/{group.pk}/", f"/executions/{root.pk}/"):
        nodes = {node.name: node for node in admin_client.get(address).context["graph"].nodes}
        assert nodes["first"].x < nodes["left"].x == nodes["right"].x < nodes["join"].x
        assert [len(node.wait_edges) for node in nodes.values()] == [0, 2, 0, 1, 1]


def test_a_task_that_starts_when_ready_is_not_listed_as_manual(admin_client):
    make_task("load", waits_for=[make_task("extract")], start_when_ready=True)
    for launch, name in [("ready", "load"), ("manual", "extract")]:
        page = admin_client.get("/tasks/", {"launch": launch})
        assert [row.task.name for row in page.context["rows"]] == [name]
        assert ("When its waits are met" in words(page)) == (launch == "ready")
