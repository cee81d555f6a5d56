"""`required: true`, in every way to launch a task."""

from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from scheduler_site.definitions.task.export import task_definition
from tasks.engine import controls
from tasks.models import Execution, Task, Worker
from tests.support.definitions import apply, apply_text, command, problems, refusal, save
from tests.support.screens import HTMX, words

pytestmark = pytest.mark.django_db

REGION = {"name": "region", "source": "variable", "required": True}
LOAD = {"name": "load", "command": 'echo "$region"', "parameters": [REGION]}
NEEDS = "load needs a value for region."


def ended():
    return list(Execution.objects.order_by("pk").values_list("task__name", "status", "detail"))


@pytest.mark.parametrize("options", [[], ["-p", "region= "], ["--date", "2027-01-01"]])
def test_the_command_refuses_a_launch_that_leaves_it_blank(options):
    save(LOAD)

    assert refusal(command, "run", "load", *options) == NEEDS
    assert not Execution.objects.exists()


def test_the_api_names_the_variable_and_a_default_is_enough(api):
    save(LOAD)
    assert api.faulty_fields("POST tasks/load/run") == ["parameters.region"]

    save(LOAD | {"parameters": [REGION | {"value": "north"}]})
    api("POST tasks/load/run", status=201)
    blank = {"parameters": {"region": ""}}
    assert api.faulty_fields("POST tasks/load/run", blank) == ["parameters.region"]


def test_the_dialog_says_so_beforehand_and_refuses_beside_the_field(admin_client):
    address = f"/tasks/{save(LOAD).task.pk}/launch/"
    assert "Required." in words(admin_client.get(address, headers=HTMX))

    refused = admin_client.post(address, {"variable-region": ""}, headers=HTMX)

    assert refused.context["form"].errors == {"variable-region": [NEEDS]}
    assert not Execution.objects.exists()


@pytest.mark.parametrize("kind", ["text", "secret"])
def test_run_again_keeps_the_value_and_cannot_blank_it(engine, kind):
    task = save(LOAD | {"parameters": [REGION | {"type": kind}]}).task
    first = controls.launch(task, "ana", {"region": "south"})
    engine.run_all()
    first.refresh_from_db()

    with pytest.raises(ValidationError, match=NEEDS):
        controls.run_again(first, "ana", {"region": ""})
    controls.run_again(first, "ana")
    engine.run_all()

    assert [status for _task, status, _detail in ended()] == ["ok", "ok"]


def test_a_schedules_value_serves_a_backfill_and_a_launch_for_its_date(engine):
    task = save(LOAD | {"schedules": [{"cron": "0 6 * * *", "parameters": {"region": "s"}}]}).task

    command("backfill", "load", "--from", "2027-01-02", "--to", "2027-01-02")
    controls.launch(task, "ana", date=timezone.localdate() - timedelta(days=3))
    engine.run_all()

    assert (
        list(Execution.objects.values_list("status", "parameters")) == [("ok", {"region": "s"})] * 2
    )


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        (
            {"schedules": [{"every": "1h", "parameters": {"region": "s"}}, {"every": "1d"}]},
            "schedules[1]",
        ),
        (
            {
                "parameters": [REGION | {"value": "north"}],
                "schedules": [{"every": "1h", "parameters": {"region": ""}}],
            },
            "schedules[0]",
        ),
        ({"watch": {"path": "/srv/in"}}, "parameters[0].required"),
        ({"start_when_ready": True, "waits_for": ["extract"]}, "parameters[0].required"),
        ({"parameters": [REGION | {"source": "value"}]}, "parameters[0].required"),
    ],
)
def test_a_definition_that_could_never_give_it_a_value_is_refused(keys, place):
    save({"name": "extract", "command": "true"})

    assert list(problems(LOAD | keys)) == [place]


def test_an_export_without_its_required_secret_applies_with_a_note_and_does_not_run(engine):
    secret = REGION | {"type": "secret"}
    saved = save(LOAD | {"parameters": [secret], "schedules": [{"cron": "0 6 * * *"}]})
    assert "“region” is required" in saved.notes[0]
    assert task_definition(saved.task)["parameters"] == [secret]

    command("backfill", "load", "--from", "2027-01-02", "--to", "2027-01-02")
    engine.run_all()

    assert ended() == [("load", "error", "The variable region is required, and has no value.")]


def test_a_step_runs_only_with_the_value_of_its_parent(engine):
    night = {"name": "night", "group": {"members": ["load"]}}
    apply(LOAD, night | {"parameters": [{"name": "region", "source": "variable"}]})

    for variables in ({"region": "south"}, {}):
        controls.launch(Task.objects.get(name="night"), "ana", variables)
        engine.run_all()

    assert [each[1:] for each in ended() if each[0] == "load"] == [
        ("ok", ""),
        ("error", "The variable region is required, and has no value."),
    ]


def test_a_step_that_gets_no_value_is_noted_whichever_of_the_two_is_saved():
    note = "“load” requires “region”, which “night” does not hand down, so the step fails."
    night = {"name": "night", "group": {"members": ["load"]}}
    save(LOAD | {"parameters": []})
    assert save(night).notes == []

    assert save(LOAD).notes == [note]
    assert save(night | {"description": "All of it"}).notes == [note]
    assert save(night | {"parameters": [{"name": "region", "value": "north"}]}).notes == []
    assert save(LOAD | {"description": "Loads"}).notes == []
    both = """tasks:
      - {name: load, command: date, parameters: [{name: region, source: variable, required: yes}]}
      - {name: night, group: {members: [load]}}"""
    assert f"tasks.yaml:3: tasks[1].group.members[0]: {note}" in apply_text(both)[1]


def test_the_items_of_a_for_each_set_their_variable(engine):
    fan_out = {"values": ["north"], "as": "region"}
    task = save(LOAD | {"for_each": fan_out, "schedules": [{"cron": "0 6 * * *"}]}).task

    controls.launch(task, "ana")
    engine.run_all()

    assert [status for _task, status, _detail in ended()] == ["ok", "ok"]


def test_it_cannot_be_set_while_a_released_worker_would_ignore_it(engine, monkeypatch):
    monkeypatch.setattr("tasks.liveness.released_workers", Worker.objects.all)

    assert "would ignore this" in problems(LOAD)["parameters[0].required"]
