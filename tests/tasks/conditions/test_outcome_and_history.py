from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from dueline import Context, Outcome
from tasks import plugins
from tasks.models import Project, Task, TaskState


def check(name, context, **data):
    condition = plugins.conditions()[name]
    form = condition.form(data)
    assert form.errors == {}
    assert condition.summary(form.cleaned_data)
    return condition.check(form.cleaned_data, context)


def printed(stdout, stderr="", result=""):
    context = Context(outcome=Outcome(result=result))
    context.output.write(stdout)
    context.output.write(stderr, "stderr")
    return context


def test_the_weekday_is_the_due_times_in_the_tasks_zone():
    context = Context(due_at=datetime(2027, 1, 9, 0, 30, tzinfo=ZoneInfo("Europe/Madrid")))
    assert check("weekday", context, days=["Sat", "sun"]) is None
    assert check("weekday", context, days="thu-fri") == (
        "It was due on a Saturday, and runs only on Thursday, Friday."
    )
    assert "not a day" in str(plugins.conditions()["weekday"].form({"days": "5"}).errors)


def test_another_task_must_have_succeeded_within_the_time(db):
    task = Task.objects.create(name="load", type="command", project=Project.objects.get())
    context = Context(project="default")
    assert check("task_succeeded", context, task="load") == "load has never succeeded."
    TaskState.objects.create(task=task, succeeded_at=timezone.now() - timedelta(hours=2))
    assert check("task_succeeded", context, task="load") is None
    assert "more than 1h ago" in check("task_succeeded", context, task="load", within="1h")


def test_a_task_of_another_project_looks_like_none(db):
    Task.objects.create(name="load", type="command", project=Project.objects.get())
    Project.objects.create(name="team")
    message = check("task_succeeded", Context(project="team"), task="load")
    assert message == "There is no task named load in this project."


@pytest.mark.parametrize(
    ("stdout", "result", "message"),
    [
        ('\ufeff{"a": 1}\n', "", None),
        pytest.param("9" * 5000, "", None, id="long number"),
        ("progress", "[1]", None),
        ("[1]", "done", "The result is not JSON"),
        ("NaN", "", "The output is not JSON"),
        ("", "", "The output is empty"),
        pytest.param("[" * 100_000, "", "The output is ", id="deep"),
    ],
)
def test_is_json_reads_the_result_or_else_stdout(stdout, result, message):
    found = check("is_json", printed(stdout, "noise", result), required=True)
    assert found.startswith(message) if message else found is None


def test_output_contains_and_lacks_look_at_both_streams():
    context = printed("412 rows", "ORA-00942")
    assert check("output_contains", context, text="2 rows") is None
    assert check("output_contains", context, text="ROWS") == "The output does not contain “ROWS”."
    assert check("output_lacks", context, text="rowsORA") is None
    assert check("output_lacks", context, text="ORA-") == "The output contains “ORA-”."
