"""`apply` with several files and folders."""

import os
from pathlib import Path

import pytest

from scheduler_site.definitions.task.export import task_definition
from servers.models import Server
from tasks.models import Property, Task
from tests.support.definitions import command, refusal, write_files

pytestmark = pytest.mark.django_db

BASE = {
    "base/servers.yml": """\
servers:
  - {name: db, type: ftp, host: db.test, user: batch, password: {env: UNSET_PASSWORD}}
properties:
  - {key: region, value: north, description: Where}
""",
    "base/jobs/load.YAML": """\
tasks:
  - name: first
    command: date
  - name: load
    http:
      url: https://test.example.com/load
      method: POST
      headers: {X-Team: ledger}
    retries: 2
    timeout: 5m
    schedules: [{every: 1h}, {cron: 0 6 * * *}]
""",
    "base/night.json": '{"$schema": "", "tasks": [{"name": "n", "group": {"members": ["first"]}}]}',
}
PROD = """\
servers: [{name: db, host: db.prod, password: {clear: true}}]
properties: [{key: region, value: south}]
tasks:
  - name: load
    http: {url: https://prod.example.com/load, headers: {X-Stage: prod}}
    timeout: null
    schedules: [{every: 2h}]
"""


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(BASE | {"prod.yaml": PROD})


def refused(*arguments):
    return refusal(command, "apply", *arguments).splitlines()


def definition(name):
    return task_definition(Task.objects.get(name=name))


def test_an_overlay_merges_mappings_replaces_lists_and_removes_with_null():
    assert command("apply", "base", "prod.yaml")[0].endswith("5 created, 0 unchanged.\n")

    assert definition("load") == {
        "name": "load",
        "project": "default",
        "http": {
            "url": "https://prod.example.com/load",
            "method": "POST",
            "headers": {"X-Team": "ledger", "X-Stage": "prod"},
        },
        "retries": 2,
        "schedules": [{"every": "2h"}],
    }
    assert Server.objects.values_list("host", "user", "password").get() == ("db.prod", "batch", "")
    assert Property.objects.values_list("value", "description").get() == ("south", "Where")


def test_an_overlay_leaves_alone_what_shares_an_anchor():
    a = "tasks: [{name: a, http: &web {url: 'http://a.test'}}, {name: b, http: *web}]"
    write_files({"a.yaml": a, "b.yaml": "tasks: [{name: a, http: {method: PUT}}]"})

    command("apply", "a.yaml", "b.yaml")

    assert [definition(name)["http"].get("method") for name in "ab"] == ["PUT", None]


def test_check_saves_nothing_and_fails_if_anything_would_change():
    assert refused("--check", "base", "prod.yaml") == [
        "The definitions differ from what is stored."
    ]
    assert not Task.objects.exists()

    command("apply", "base", "prod.yaml")
    Path("base/night.json").unlink()

    assert command("apply", "--check", "base", "prod.yaml") == ("No changes.\n", "")
    assert refused("--check", "--prune", "base", "prod.yaml")
    assert Task.objects.count() == 3


@pytest.mark.parametrize(
    ("overlay", "start"),
    [
        ("retries: many", "more.yaml:3: tasks[0].retries: "),
        ("http: {methd: PUT}", "more.yaml:3: tasks[0].http.methd: Unknown key"),
        ("schedules: [{}]", "more.yaml:3: tasks[0].schedules[0].cron: "),
        ("http: {url: null}", "more.yaml:3: tasks[0].http.url: "),
        ("command: date", "prod.yaml:5: tasks[0].http: A task has one type"),
        ("http: null", "more.yaml:2: tasks[0]: Say what the task does"),
    ],
)
def test_a_problem_is_told_where_its_value_was_given(overlay, start):
    write_files({"more.yaml": f"tasks:\n  - name: load\n    {overlay}\n"})

    _first, problem = refused("base", "prod.yaml", "more.yaml")

    assert problem.startswith(start)
    assert not Server.objects.exists()


def test_a_problem_or_note_in_the_base_keeps_its_own_file_and_position():
    load = Path("base/jobs/load.YAML")
    load.write_text(load.read_text().replace("POST", "PAST"))
    assert refused("base", "prod.yaml")[1].startswith(f"{load}:7: tasks[1].http.method: ")

    write_files({"fix.yaml": "tasks: [{name: load, http: null}]"})
    assert refused("base", "prod.yaml", "fix.yaml")[1].endswith(
        f"It is merged with prod.yaml:4, {load}:4."
    )

    load.write_text("tasks:\n- {name: first, group: {}}\n- {name: load, http: 'http://a.test'}")
    assert command("apply", "base", "prod.yaml")[1].startswith(f"Note: {load}:2: tasks[0].group")


def test_a_name_that_comes_twice_in_one_argument_is_refused_with_both_places():
    write_files({"base/z.yaml": "tasks:\n  - {name: ' load ', retries: 1}"})

    assert refused("base")[1:] == [
        "base/z.yaml:2: tasks[0].name: “load” is defined twice, "
        "first as tasks[1] in base/jobs/load.YAML:4."
    ]


def test_the_problems_of_all_files_are_told_at_once():
    files = {"a": "tasks: [", "b": "# none", "c": "version: 2\ntsks: []", "d": "\ntasks: {a: b}"}
    write_files({f"bad/{name}.yaml": text for name, text in files.items()})

    places = [line.partition(" ")[0] for line in refused("base", "bad")[1:]]

    assert places == [
        f"bad/{each}:" for each in ("a.yaml:2", "b.yaml", "c.yaml:2", "c.yaml:1", "d.yaml:2")
    ]


def test_a_folder_is_read_through_links_and_without_hidden_files_or_its_schema():
    others = [".github/ci.yml", ".hidden.yaml", "README.md", "schema.json", "dueline.schema.json"]
    write_files({f"base/{name}": "not: ours" for name in others})
    write_files({"shared/s.yaml": "tasks: [{name: shared, command: date}]"})
    Path("base/shared").symlink_to("../shared")
    Path("base/jobs/up").symlink_to("..")

    command("apply", "base", "prod.yaml")

    assert set(Task.objects.values_list("name", flat=True)) == {"first", "load", "n", "shared"}


def test_what_cannot_be_read_whole_is_refused_so_that_pruning_deletes_nothing():
    for name in ("empty", "linked", "piped"):
        Path(name).mkdir()
    Path("linked/more").symlink_to("gone")
    os.mkfifo("piped/a.yaml")

    assert [
        refused("base", name, "--prune") for name in ("empty", "linked", "piped", "no", "")
    ] == [
        ["empty holds no file that ends in .yaml, .yml, .json."],
        ["linked/more is a link that leads nowhere."],
        ["piped/a.yaml is not an ordinary file."],
        ["no cannot be read: No such file or directory."],
        ["The name of a file or folder is empty."],
    ]


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("scheduler_site.management.commands.apply.MAX_BYTES", 400, "MB in all"),
        ("dueline.definition_files.MAX_FILES", 3, "At most 3 files"),
        ("scheduler_site.definitions.parsing.files.MAX_VALUES", 50, "over 50 values"),
    ],
)
def test_the_limits_hold_for_all_files_together(monkeypatch, limit, value, message):
    monkeypatch.setattr(limit, value)

    assert message in refused("base", "prod.yaml")[-1]
