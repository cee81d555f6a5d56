import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from django.core.exceptions import ValidationError

from scheduler_site.definitions.importers.frame.finishing import document_of
from scheduler_site.definitions.parsing.files import as_yaml
from tasks.models import Task
from tests.scheduler_site.definitions.importers.celery_beat.dumps import (
    ENVIRONMENT,
    ask_beat,
    import_dump,
    tasks_in,
)
from tests.support.definitions import apply_text, command

ARGS = ["it's $(id) ${HOME} é", 2]
WEEKLY = {"crontab": {"minute": "0", "hour": "6", "day_of_week": "1", "timezone": "Asia/Tokyo"}}
MONTHLY = {"interval": {"every": 30, "period": "days"}}
TASKS = [
    {"name": "Send invoices", "description": "For the books", "args": json.dumps(ARGS)}
    | {"kwargs": '{"api_token": "t0p"}', "queue": "slow queue", "expire_seconds": 600}
    | WEEKLY,
    {"name": "reports/daily", "enabled": False} | MONTHLY,
    {"name": "urgent", "priority": 9, "headers": '{"a": 1}'} | MONTHLY,
    {"name": "lights", "solar": {"event": "sunset", "latitude": "40.4", "longitude": "-3.7"}},
    {"name": "once", "clocked": {"clocked_time": "2026-01-01T00:00:00Z"}, "one_off": True},
]
#: It prints each message that it has sent.
APPLICATION = """\
import json
from celery import Celery, signals

app = Celery(broker="memory://")

@signals.after_task_publish.connect
def show(body, headers, routing_key, **_others):
    print(json.dumps([headers["task"], *body[:2], routing_key, bool(headers["expires"])]))
"""


@pytest.fixture(scope="module")
def dumps():
    return ask_beat([{"task": "shop.tasks.work"} | task for task in TASKS])["dumps"]


def test_each_periodic_task_is_counted_and_noted_on_its_line(dumps):
    imported = import_dump(dumps["indented"])
    tasks, lines = tasks_in(imported), dumps["indented"].splitlines()
    assert imported.closing_line == "Jobs: 2 came over whole, 3 in part, 0 not at all."
    assert tasks["Send invoices"]["schedules"] == [{"cron": "0 6 * * MON"}]
    assert tasks["Send invoices"]["time_zone"] == "Asia/Tokyo"
    assert tasks["Send invoices"]["missed"] == "latest"
    assert tasks["Send invoices"]["parameters"][1]["type"] == "secret"
    assert "It was disabled" in tasks["reports/daily"]["description"]
    for name, said in [("lights", "does not follow the sun"), ("once", "no due time left")]:
        assert "schedules" not in tasks[name]
        assert said in tasks[name]["description"]
    (urgent,) = (job for job in imported.jobs if job.title == "urgent")
    noted = [lines[note.place.line - 1].split(":")[0].strip() for note in urgent.notes]
    assert noted == ['"priority"', '"headers"']
    notes = "\n".join(map(str, imported.notes))
    assert "set CELERY_APP" in notes
    assert "t0p" not in notes


@pytest.mark.parametrize("form", ["compact", "lines", "natural"])
def test_every_json_form_of_a_dump_means_the_same(dumps, form):
    assert tasks_in(import_dump(dumps[form])) == tasks_in(import_dump(dumps["indented"]))


def test_a_dump_that_powershell_saved_is_applied(db, dumps, tmp_path):
    (path := tmp_path / "beat.json").write_text(dumps["indented"], "utf-16", newline="\r\n")
    apply_text(command("import_celery_beat", path)[0])
    names = Task.objects.filter(active=False).values_list("name", flat=True)
    assert set(names) == {"Send invoices", "reports-daily", "urgent", "lights", "once"}


def test_what_is_not_a_whole_dump_is_refused(dumps):
    whole = dumps["compact"]
    between_rows = whole[: whole.index(', {"model"')]
    for text in (dumps["xml"], whole[:-40], between_rows, "", "[1]", "[" * 100_000, whole + "x"):
        with pytest.raises(ValidationError, match=r"beat\.json:\d+: This is not the whole JSON"):
            import_dump(text)


def test_a_schedule_that_was_not_dumped_is_said(dumps):
    rows = [row for row in json.loads(dumps["compact"]) if row["model"].endswith("periodictask")]
    imported = import_dump(json.dumps([*rows, {"model": "auth.user", "pk": 1, "fields": {}}]))
    assert "Its crontab is not in the dump" in tasks_in(imported)["Send invoices"]["description"]
    assert any("other apps" in note.text for note in imported.notes)


def run(task, folder):
    variables = {each["name"]: each["value"] for each in task.get("parameters", ())}
    environment = ENVIRONMENT | variables
    return subprocess.run(
        task["command"], shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )


def test_the_command_sends_what_beat_sent(dumps, tmp_path):
    (tmp_path / "shop.py").write_text(APPLICATION)
    (path := tmp_path / "beat.json").write_text(dumps["compact"])
    options = ["--app", "shop", "--celery", Path(sys.executable).with_name("celery")]
    output = command("import_celery_beat", path, *options, "--directory", tmp_path)[0]
    task = yaml.safe_load(output)["tasks"][0]
    done = run(task, task["directory"])
    assert not done.returncode, done.stderr
    sent = json.loads(done.stdout.splitlines()[0])
    assert sent == ["shop.tasks.work", ARGS, {"api_token": "t0p"}, "slow queue", True]


def test_without_an_application_nothing_is_sent(dumps, tmp_path):
    task = tasks_in(import_dump(dumps["compact"]))["urgent"]
    done = run(task | {"command": task["command"].replace("celery", "true", 1)}, tmp_path)
    assert done.returncode
    assert "CELERY_APP" in done.stderr


def test_apply_takes_what_comes_of_mangled_rows(db, dumps):
    chance, rows = random.Random(0), []
    values = [
        None,
        True,
        -1,
        0,
        10**30,
        1.5,
        [],
        {"a": 1},
        "",
        " ",
        "-x",
        "[",
        "*/0",
        "\0",
        "\ud800",
    ]
    values += [
        "0001-01-01T00:00:00Z",
        "2999-12-31T23:59:59-23:00",
        "2027-03-28T02:30:00",
        "a" * 40_000,
    ]
    for copy in range(40):
        for row in json.loads(dumps["compact"]):
            fields, row["pk"] = row["fields"], f"{copy}-{row['pk']}"
            for kind in ("crontab", "interval", "solar", "clocked"):
                fields |= {kind: f"{copy}-{fields[kind]}"} if fields.get(kind) else {}
            fields[chance.choice([*fields, "new"])] = chance.choice(values)
            rows.append(row)
    document = document_of(import_dump(json.dumps(rows)))
    assert len(document["tasks"]) > 100
    apply_text(as_yaml(document), "--dry-run")
