import re

import pytest

from scheduler_site.definitions.apply import apply_document
from tasks.engine import controls
from tasks.models import Pool, Task
from tests.support.screens import words


@pytest.fixture
def pool(other_project):
    """`pay` holds two of its three shares. `load` and `bonus` wait, in that order."""
    tasks = [
        {"name": name, "project": project, "command": "date", "uses": {"warehouse": 2}}
        for name, project in [("pay", "payroll"), ("load", "default"), ("bonus", "payroll")]
    ]
    projects = [{"name": "payroll", "worker_host": True}]
    pools = [{"name": "warehouse", "size": 3}]
    apply_document({"projects": projects, "pools": pools, "tasks": tasks}, None)
    for task in tasks:
        controls.launch(Task.objects.get(name=task["name"]), "admin")
    return Pool.objects.get()


def card(answer, name):
    found = re.search(f'id="{name}".*?</section>', answer.text, re.S)[0]
    return re.findall('class="dl-name"[^>]*>([^<]*)', found)


def test_a_pool_shows_who_holds_it_and_who_waits(admin_client, pool):
    assert "warehouse 3 2 2 bonus, load, pay" in words(admin_client.get("/pools/"))
    answer = admin_client.get(f"/pools/{pool.pk}/")
    assert "2 of 3 in use" in words(answer)
    assert (card(answer, "holders"), card(answer, "waiters")) == (["pay"], ["load", "bonus"])


def test_a_viewer_sees_only_their_own_tasks_and_changes_nothing(client_with, pool):
    client = client_with("viewer")
    listed, answer = client.get("/pools/"), client.get(f"/pools/{pool.pk}/")
    assert (card(answer, "holders"), card(answer, "waiters")) == ([], ["load"])
    assert words(answer).count("that you may not view: 1.") == 2
    assert not re.search(r"\b(pay|bonus)\b", words(listed) + words(answer))
    assert 'href="/pools/"' in client.get("/").text
    assert client.post(f"/pools/{pool.pk}/", {"name": "mine", "size": 9}).status_code == 403


def test_a_larger_size_admits_a_waiter_and_a_new_name_is_followed(admin_client, pool):
    address = f"/pools/{pool.pk}/"
    refused = admin_client.post(address, {"name": "store", "size": 1})
    assert "could never start" in words(refused)
    assert 'value="store"' in refused.text
    assert "2 of 3 in use" in words(refused)
    admin_client.post(address, {"name": "store", "size": 4})
    assert card(admin_client.get(address), "holders") == ["pay", "load"]
    assert "4, full 1 bonus" in words(admin_client.get("/pools/"))
    assert Task.objects.get(name="load").uses == {"store": 2}


def test_only_an_unused_pool_is_deleted(admin_client, pool):
    admin_client.post("/pools/add/", {"name": "<b>spare", "size": 0})
    assert "0, closed" in words(admin_client.get("/pools/"))
    assert "bonus" in words(admin_client.get("/pools/delete/", {"id": pool.pk}))
    for each in Pool.objects.all():
        admin_client.post("/pools/delete/", {"id": each.pk})
    assert list(Pool.objects.all()) == [pool]
    assert "<b>spare" in words(admin_client.get("/audit/"))
