"""What is refused of the batch's keys without a look at any other task."""

from datetime import timedelta

import pytest
from django.utils import timezone

from dueline import Action, Outcome
from scheduler_site.definitions.task.export import task_definition
from scheduler_site.definitions.task.visibility import visible_definition
from tasks import liveness, plugins
from tasks.actions.command import CommandForm
from tasks.models import Task, Worker
from tests.support.definitions import apply, member, problems, refusal, save

pytestmark = pytest.mark.django_db

ROWS = {"name": "rows", "source": "output", "value": "extract.rows"}
AFTER = {"waits_for": ["extract"]}
DAILY = {"schedules": [{"times": ["01:00"]}]}


def waits(*entries, **keys):
    return {"waits_for": list(entries), **keys}


def each(*parameters, **settings):
    return {"for_each": settings, "parameters": list(parameters)}


def variable(**keys):
    return {"name": "item", "source": "variable", **keys}


REFUSED = [
    (waits("nothing"), "waits_for[0].task", "no task named “nothing”"),
    (waits("load"), "waits_for[0]", "cycle: load → load"),
    (waits({"ends": "any"}), "waits_for[0]", "one of the keys"),
    (waits({"task": "extract", "file": "/a"}), "waits_for[0]", "one of the keys"),
    (waits({"task": "extract", "settle": "1s"}), "waits_for[0].settle", "Unknown key"),
    (waits({"task": "extract", "ends": "ok"}), "waits_for[0].ends", "not a choice"),
    (waits({"task": "extract", "count": 2}), "waits_for[0]", "needs a watch"),
    (
        waits({"task": "extract", "date": "previous", "if_not_due": "go"}),
        "waits_for[0].if_not_due",
        "never apply",
    ),
    (waits("extract", {"task": "extract", "ends": "failure"}), "waits_for[1]", "succeed and fail"),
    (waits({"any": []}), "waits_for[0].any", "one is enough"),
    (waits({"any": [{"any": ["extract"]}]}), "waits_for[0].any[0].any", "cannot hold another"),
    (waits(*["extract"] * 501), "waits_for", "at most 500"),
    (waits(*[{"any": ["extract"] * 300}] * 2), "waits_for", "at most 500"),
    ({"waits_for": "extract"}, "waits_for", "Give a list"),
    (waits({"file": "/a", "server": "none"}), "waits_for[0].server", "no server named"),
    (waits({"file": "/a", "server": "mail"}), "waits_for[0].server", "of type smtp"),
    (waits({"file": "/in/${day}"}), "waits_for[0].file", "no parameter"),
    (waits({"file": "/in/${DUELINE_BUSINESS_DATE:%Q}"}), "waits_for[0].file", "no part of a date"),
    (waits({"file": "/in/"}), "waits_for[0].file", "not of a folder"),
    (waits({"file": "/*/a"}), "waits_for[0].file", "Only the file's name"),
    (waits("extract", {"file": "${rows}"}, parameters=[ROWS]), "waits_for[1].file", "only after"),
    (waits({"file": "${item}"}) | each(values=["a"]), "waits_for[0].file", "waits once"),
    ({"wait_until": "05:00"}, "wait_until", "waits for nothing"),
    # What a YAML 1.1 reader makes of an unquoted 17:00.
    (AFTER | {"wait_until": 1020}, "wait_until", "in quotes"),
    (AFTER | {"wait_until": "25:00"}, "wait_until", "not a time of day"),
    ({"day_starts": 1020}, "day_starts", "not a time of day"),
    (AFTER | DAILY | {"start_when_ready": True}, "start_when_ready", "schedule or a watch"),
    (waits({"file": "/a"}, start_when_ready=True), "start_when_ready", "Nothing would start it"),
    ({"outputs": ["two words"]}, "outputs", "no name for an output"),
    ({"command": None, "group": {}, "outputs": ["rows"]}, "outputs", "A group"),
    ({"command": None, "http": "http://example.com", "outputs": ["a"]}, "outputs", "type http"),
    (AFTER | {"parameters": [ROWS | {"type": "secret"}]}, "parameters[0].type", "be a secret"),
    ({"parameters": [ROWS | {"value": "rows"}]}, "parameters[0].value", "as in extract.rows"),
    ({"parameters": [ROWS | {"value": "no.rows"}]}, "parameters[0].value", "no task named “no”"),
    ({"parameters": [{"name": "n", "format": "%Y"}]}, "parameters[0].format", "Only a date"),
    ({"watch": {"path": "/in", "date_in_name": "%m%d"}}, "watch.date_in_name", "a year"),
    ({"watch": {"path": "/in", "date_in_name": "%Y%m%d%d"}}, "watch.date_in_name", "once each"),
    ({"watch": {"path": "/in", "date_in_name": "%Y/%m/%d"}}, "watch.date_in_name", "file's name"),
    ({"only_if": [{"is_json": ""}]}, "only_if[0].is_json", "belongs under postconditions"),
    ({"command": None, "group": {}} | each(values=["a"]), "for_each", "A group"),
    (each(at_once=2), "for_each", "exactly one"),
    (each(values=["a"], servers="*"), "for_each", "exactly one"),
    (each(values=[]), "for_each.values", "at least one"),
    (each(values=["a", " "]), "for_each.values", "Value 2 is empty"),
    (each(values=["a", "a"]), "for_each.values", "given twice"),
    (each(values=list(range(10_001))), "for_each.values", "at most 10,000"),
    (each(variable(type="integer"), values=[1, "x"]), "for_each.values[1]", "a whole number"),
    (each(lines_of="files"), "for_each.lines_of", "no parameter"),
    (each({"name": "k", "type": "secret"}, lines_of="k"), "for_each.lines_of", "is a secret"),
    (each({"name": "item"}, values=["a"]), "for_each.as", "no variable"),
    (each(variable(type="secret"), values=["a"]), "for_each.as", "is a secret"),
    (each(values=["a"], **{"as": "DUELINE_X"}), "for_each.as", "reserved"),
    (each(servers="*") | {"server": "box"}, "for_each.servers", "leave “server” out"),
    (
        each(servers="*") | {"command": None, "http": "http://example.com"},
        "for_each.servers",
        "cannot run over SSH",
    ),
    ({"uses": {"warehose": 1}}, "uses.warehose", "Did you mean “warehouse”"),
    ({"uses": {"warehouse": 4}}, "uses.warehouse", "size of 3"),
    ({"uses": {"warehouse": 0}}, "uses", "from 1"),
]


def test_each_mistake_is_refused_at_its_place_and_nothing_is_saved():
    servers = [
        {"name": "mail", "type": "smtp", "host": "mail.example.com", "sender": "a@example.com"},
        {"name": "box", "type": "ssh", "host": "db.example.com", "user": "me", "password": "x"},
    ]
    extract = {"name": "extract", "command": "true", "outputs": ["rows"]}
    apply(extract, servers=servers, pools=[{"name": "warehouse", "size": 3}])
    for keys, place, cause in REFUSED:
        found = problems({"name": "load", "command": "true"} | keys)
        assert list(found) == [place], keys
        assert cause in found[place]
    assert Task.objects.count() == 1


def test_no_newer_key_is_set_while_a_worker_of_the_release_would_ignore_it(monkeypatch):
    load = {"name": "load", "command": "true"}
    apply({"name": "extract", "command": "true", "outputs": ["rows"]}, load | AFTER)
    monkeypatch.setattr(liveness, "has_died_here", lambda worker: False)
    started_at = timezone.now() - timedelta(days=9999)
    Worker.objects.create(name="old", token="t", pid=1, slots=1, started_at=started_at)
    found = problems(load | AFTER | {"day_starts": "07:00", "parameters": [ROWS]})
    assert list(found) == ["day_starts", "parameters[0].source"]
    assert "0.1.0 would ignore this. Stop or upgrade it first: old." in found["day_starts"]
    assert "0.1.0" in refusal(apply, projects=[{"name": "default", "day_starts": "07:00"}])
    assert save(load | AFTER | {"retries": 1}).changed
    assert save(load).changed


def test_a_plug_in_keeps_a_key_that_it_had_first(monkeypatch):
    members = {"label": "Old", "form": CommandForm, "run": lambda *_: Outcome()}
    monkeypatch.setitem(plugins.actions(), "for_each", type("Old", (Action,), members)())
    task = save({"name": "old", "for_each": "true"}).task
    assert (task.type, task.item_name) == ("for_each", "")
    assert not save(task_definition(task)).changed
    assert visible_definition(task, member("viewer", "default"))["for_each"] == {"hidden": True}
