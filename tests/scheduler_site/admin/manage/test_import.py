"""The import page, with the formats other than crontabs."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.save import change_task
from servers.models import Server
from tasks.models import Project, Task
from tests.scheduler_site.definitions.importers.rundeck.exports import XML, job, refer
from tests.support.screens import words

ADDRESS = "/import/crontab/"
DB1 = {"name": "db1", "type": "ssh", "host": "db1.example.com", "user": "a", "password": "made-up"}
LOAD = """\
insert_job: load  job_type: c
command: ./load
machine: db1
date_conditions: 1
days_of_week: all
start_times: "06:30"
exclude_calendar: closed

"""
SEND = "insert_job: send  job_type: c\ncommand: ./send\nmachine: localhost\ncondition: s(load)\n"
CALENDAR = "calendar: closed\n01/05/2027 00:00\n"
TIMER = "[Timer]\nOnCalendar=Tue 03:00\n"
SERVICE = "[Service]\nType=oneshot\nEnvironment=DB=hr API_TOKEN=made-up\nExecStart=/opt/tidy\n"
EVERY = {"every": 2, "period": "hours"}
BEAT = json.dumps(
    [
        {"model": "django_celery_beat.intervalschedule", "pk": 1, "fields": EVERY},
        {
            "model": "django_celery_beat.periodictask",
            "pk": 1,
            "fields": {"name": "sweep", "task": "shop.sweep", "interval": 1, "enabled": True},
        },
    ]
)


def preview(client, files, project="default", **fields):
    uploads = [
        SimpleUploadedFile(name, text if isinstance(text, bytes) else text.encode())
        for name, text in files.items()
    ]
    data = {"project": Project.objects.get(name=project).pk, **fields}
    answer = client.post(ADDRESS, data | {"uploads": uploads})
    # A browser sends no file again, only what the page carries.
    answer.again = data | {"carried": answer.context["form"]["carried"].value() or ""}
    return answer


def imported(client, files, **fields):
    """Previews and imports, and returns what the preview said."""
    answer = preview(client, files, **fields)
    assert not answer.context["form"].errors
    confirmed = client.post(ADDRESS, answer.again | {"previewed": answer.context["digest"]})
    assert confirmed.status_code == 302
    return words(answer)


def names():
    return sorted(Task.objects.values_list("name", flat=True))


def test_jil_shows_its_times_by_its_calendar_and_its_waits(admin_client):
    said = imported(admin_client, {"a.jil": LOAD + SEND, "days.txt": CALENDAR})
    assert "06:30" in said.partition("Next:")[0]
    assert "Wed 6 Jan, 06:30 UTC · Thu 7 Jan, 06:30 UTC" in said
    assert "Tue 5 Jan" not in said
    assert "Waits for: load to succeed" in said
    assert "a.jil:3: “db1” becomes an inactive SSH server" in said
    assert names() == ["load", "send"]
    assert not Task.objects.filter(active=True).exists()


def test_a_timer_finds_its_service_among_the_files(admin_client):
    assert "tidy.service is missing" in words(preview(admin_client, {"tidy.timer": TIMER}))
    said = imported(admin_client, {"tidy.timer": TIMER, "tidy.service": SERVICE}, zone="Asia/Tokyo")
    assert "Next: Tue 5 Jan, 03:00 JST" in said
    assert "DB=hr · API_TOKEN=(secret)" in said
    assert "made-up" not in said
    assert names() == ["tidy"]


def test_a_pasted_dump_of_celery_beat(admin_client):
    said = imported(admin_client, {}, crontab=BEAT, celery_app="shop")
    assert "Every 2 hours" in said
    assert "CELERY_APP=shop" in said
    assert names() == ["sweep"]


def test_rundeck_shows_steps_notes_and_the_count(admin_client):
    said = imported(admin_client, {"jobs.xml": XML.encode("utf-16")})
    assert "Jobs: 0 came over whole, 2 in part" in said
    assert "jobs.xml:38: Its mail is left out. Choose a mail server (“Mail server”)" in said
    assert "RD_OPTION_SHOP_NAME=north · RD_OPTION_TOKEN=(secret)" in said
    assert "Runs on: web[12]" in said
    assert "Rebuild (step 3)" in names()


def test_what_exists_stays_as_it_is_even_if_renamed(admin_client):
    apply_document({"servers": [DB1]}, None)
    files = {"a.jil": LOAD, "days.txt": CALENDAR}
    assert "becomes an inactive" not in imported(admin_client, files)
    change_task(Task.objects.get(), {"name": "loading", "active": True}, None)
    said = imported(admin_client, files | {"a.jil": LOAD + SEND})
    assert "load is not imported: the project has a task loading" in said
    assert "Waits for: loading to succeed" in said
    assert dict(Task.objects.values_list("name", "active")) == {"loading": True, "send": False}
    assert Server.objects.values_list("host", "active").get() == ("db1.example.com", True)


def test_a_job_that_came_alone_before_and_lacks_a_part_is_named(admin_client):
    inner = job(name="inner", schedule={"crontab": "0 0 6 ? * * *"})
    imported(admin_client, {"a.json": json.dumps([inner])})
    both = preview(admin_client, {"a.json": json.dumps([inner, job(refer("inner"))])})
    assert "Delete “inner”, and import these jobs together" in words(both)


def test_another_project_s_task_is_left_alone(admin_client, other_project):
    files = {"a.jil": LOAD + SEND, "days.txt": CALENDAR}
    imported(admin_client, files, project="payroll")
    assert "Waits for: load-2 to succeed" in imported(admin_client, files)
    assert "no new job" in words(preview(admin_client, files))
    assert names() == ["load", "load-2", "send", "send-2"]


def test_a_task_that_came_since_the_preview_is_not_replaced(admin_client):
    answer = preview(admin_client, {"tidy.timer": TIMER, "tidy.service": SERVICE})
    apply_document({"tasks": [{"name": "tidy", "command": "mine"}]}, None)
    again = admin_client.post(ADDRESS, answer.again | {"previewed": answer.context["digest"]})
    assert "Nothing was imported" in words(again)
    assert Task.objects.get().config["command"] == "mine"


def test_an_editor_needs_the_servers_and_their_grant(client_with):
    editor, files = client_with("editor"), {"a.jil": LOAD.replace("exclude_calendar: closed", "")}
    assert "Only an administrator can add what these jobs need: server db1" in words(
        preview(editor, files)
    )
    apply_document({"servers": [DB1]}, None)
    Project.objects.update(unrestricted=False)
    assert "db1" in str(preview(editor, files).context["form"].non_field_errors())
    Project.objects.get().servers.add(Server.objects.get())
    imported(editor, files)
    assert names() == ["load"]


def test_an_administrator_s_import_grants_its_new_servers_and_changes_nothing_else(admin_client):
    project = {"name": "books", "description": "Ours", "properties": ["a.*"], "servers": ["db2"]}
    apply_document({"servers": [DB1 | {"name": "db2"}], "projects": [project]}, None)
    said = imported(admin_client, {"a.jil": LOAD, "days.txt": CALENDAR}, project="books")
    assert "The project is granted the new servers: db1" in said
    books = Project.objects.get(name="books")
    assert sorted(books.servers.values_list("name", flat=True)) == ["db1", "db2"]
    assert (books.description, books.properties, books.unrestricted) == ("Ours", ["a.*"], False)


@pytest.mark.parametrize(
    ("files", "fields", "refusal"),
    [
        ({}, {}, "Choose files, or paste a text"),
        ({"a.jil": SEND, "b.xml": XML}, {}, "b.xml: This looks like a Rundeck job export, not"),
        ({"a.jil": SEND}, {"format": "import_crontab"}, "This looks like AutoSys JIL"),
        ({"a.yaml": "version: 1\ntasks: []\n"}, {}, "This is a Dueline definition file"),
        ({"a.jil": SEND}, {"zone": "Asia/Tokyo"}, "This does not apply to AutoSys JIL"),
        ({"a.jil": b"/* caf\xe9 */"}, {}, "a.jil:1: This is not text in UTF-8"),
        ({}, {"carried": "made-up"}, "Choose the files again"),
    ],
)
def test_what_is_refused(admin_client, files, fields, refusal):
    assert refusal in words(preview(admin_client, files, **fields))


def test_files_outlast_a_refused_form_until_they_are_left_out(admin_client):
    refused = preview(admin_client, {"cron": "@daily /opt/a\n"}, zone="Mars")
    corrected = refused.again | {"zone": ""}
    assert "Import 1 task" in words(admin_client.post(ADDRESS, corrected))
    assert "Choose files, or" in words(admin_client.post(ADDRESS, corrected | {"forget": "on"}))


def test_two_imports_share_a_stand_in_which_stays_active(admin_client):
    waiter = SEND.replace("s(load)", "v(GO) = y")
    assert "Waits for: GO = y (stand-in) to succeed" in imported(admin_client, {"a.jil": waiter})
    Task.objects.update(active=True)
    imported(admin_client, {"b.jil": waiter.replace("send", "mail")})
    states = dict(Task.objects.values_list("name", "active"))
    assert states == {"send": True, "GO = y (stand-in)": True, "mail": False}
