"""The keys `tags` and `expected`, and the filters by tag."""

import json

import pytest

from scheduler_site.definitions.task.export import task_definition
from tasks.engine import controls
from tasks.models import Task, Worker
from tests.support.definitions import command, problems, save
from tests.support.factories import make_task
from tests.support.screens import words

pytestmark = pytest.mark.django_db

LOAD = {"name": "load", "command": "true"}
ODD = 'año "100%"'


@pytest.fixture
def tagged():
    for name, tags in [("load", ["eod", ODD]), ("archive", ["eod-2", "EOD"]), ("plain", [])]:
        controls.launch(make_task(name, tags=tags), "tests")


def test_both_keys_are_stored_exported_and_shown(admin_client):
    task = save(LOAD | {"tags": "eod, finance,eod", "expected": "20m"}).task
    assert (task.tags, task.expected) == (["eod", "finance"], 1200)
    assert task_definition(task).items() >= {"tags": task.tags, "expected": "20m"}.items()
    page = words(admin_client.get(f"/tasks/{task.pk}/"))
    assert "Tags eod, finance" in page
    assert "Expected duration 20 min" in page
    assert task_definition(save(LOAD).task).keys().isdisjoint({"tags", "expected"})


def test_what_could_not_work_is_refused():
    save(LOAD)
    assert "comma" in problems(LOAD | {"tags": ["a,b"]})["tags"]
    assert "list of names" in problems(LOAD | {"tags": {"a": "b"}})["tags"]
    assert "at least 1 s" in problems(LOAD | {"expected": "0s"})["expected"]
    group = {"name": "night", "group": {"members": ["load"]}, "expected": "5m"}
    assert "as long as its members" in problems(group)["expected"]


def test_a_released_worker_does_not_stand_in_their_way(engine, monkeypatch):
    monkeypatch.setattr("tasks.liveness.released_workers", Worker.objects.all)
    assert "0.1.0" in problems(LOAD | {"outputs": ["rows"]})["outputs"]
    assert save(LOAD | {"tags": ["eod"], "expected": "1m"}).task.tags == ["eod"]


@pytest.mark.parametrize("tag", ["eod", ODD])
def test_every_list_is_filtered_by_the_whole_tag(tagged, tag, api, admin_client):
    listed = json.loads(command("list", "--json", "--tag", tag)[0])
    assert [(row["name"], row["tags"]) for row in listed] == [("load", ["eod", ODD])]
    history = json.loads(command("history", "--json", "--tag", tag)[0])
    query = tag.replace("%", "%25")
    found = [
        [row["task"] for row in history],
        [row["name"] for row in api(f"GET tasks?tag={query}")["items"]],
        [row["task"] for row in api(f"GET executions?tag={query}")["items"]],
        [row.task.name for row in admin_client.get("/tasks/", {"tag": tag}).context["rows"]],
        [
            row.task.name
            for row in admin_client.get("/history/", {"tag": tag}).context["found"].executions
        ],
    ]
    assert found == [["load"]] * 5


def test_a_filter_offers_only_the_tags_of_tasks_that_its_user_may_view(
    tagged, client_with, other_project
):
    make_task("salaries", project=other_project, tags=["layoffs"])
    assert Task.objects.tag_names() == [ODD, "EOD", "eod", "eod-2", "layoffs"]
    client = client_with("viewer")
    assert "layoffs" not in client.get("/tasks/").text
    assert "No task has the tag “layoffs”" in words(client.get("/history/?tag=layoffs"))
    assert command("list", "--tag", "none") == ("", "No task has the tag “none”.\n")
