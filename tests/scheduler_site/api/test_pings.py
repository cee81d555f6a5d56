import json
import logging
import subprocess

import pytest
from auditlog.models import LogEntry
from django.db import OperationalError, connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

import dueline
from scheduler_site.api.pings import MAX_PING_BODY_BYTES
from scheduler_site.ping_paths import HideKeys
from tasks import output
from tasks.engine.controls import pings
from tasks.models import Execution, Revision, Task
from tests.scheduler_site.admin.wizard.form import WizardForm
from tests.support.definitions import apply, command, problems, save

FEED = {"name": "feed", "external": {}}


@pytest.fixture
def url(api):
    apply(FEED)
    return api("GET tasks/feed/ping_url")["url"]


@pytest.fixture
def job():
    return Client(enforce_csrf_checks=True)


@pytest.mark.parametrize(
    ("method", "suffix", "status", "exit_code"),
    [
        ("HEAD", "", "ok", None),
        ("GET", "/", "ok", None),
        ("POST", "/0", "ok", 0),
        ("GET", "/255", "error", 255),
        ("POST", "/fail", "error", None),
        ("GET", "/start", "running", None),
    ],
)
def test_a_ping_needs_no_login(url, job, method, suffix, status, exit_code):
    answer = job.generic(method, url + suffix)
    assert (answer.status_code, answer["Ping-Body-Limit"]) == (200, "100000")
    assert not answer.cookies
    row = Execution.objects.get()
    assert (row.status, row.exit_code, row.trigger) == (status, exit_code, "ping")


def test_a_bad_ping_changes_nothing(url, job):
    other = url[:-1] + ("0" if url[-1] != "0" else "1")
    for address in (other, url[:-1], f"{url}/stop", f"{url}/-1", f"{url}/start/x", "/ping/"):
        assert job.get(address).status_code == 404, address
    for suffix in ("/256", "?rid=%00", "?rid=" + "x" * 101):
        assert job.get(url + suffix).status_code == 400, suffix
    assert job.delete(url).status_code == 405
    assert job.get(f"{url}/log").status_code == 200
    assert not Execution.objects.exists()


def test_an_unknown_key_costs_one_read_and_no_lock(url, job):
    with CaptureQueriesContext(connection) as queries:
        assert job.post(url[:-12] + "0" * 12, "text", "text/plain").status_code == 404
    assert [query["sql"].split()[0] for query in queries] == ["SELECT"]


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "multipart/form-data"])
def test_any_body_is_output_without_the_key(url, job, kind):
    job.generic("POST", url, b"a=\0\xff%00 " + url.encode(), kind)
    assert (
        output.text(Execution.objects.get()) == "a=\ufffd\ufffd%00 http://testserver/ping/********"
    )


def test_a_long_body_is_cut_and_still_counts(url, job):
    assert job.post(url, b"x" * 11_000_000, "text/plain").status_code == 200
    kept, notice = output.text(Execution.objects.get()).splitlines()
    assert (len(kept), "100,000 bytes" in notice) == (MAX_PING_BODY_BYTES, True)


def test_a_flood_is_refused_for_a_minute(url, job, clock, monkeypatch):
    monkeypatch.setattr(pings, "MAX_PINGS_A_MINUTE", 3)
    assert [job.get(url).status_code for _ in range(4)] == [200, 200, 200, 429]
    clock.advance(seconds=61)
    assert job.get(url).status_code == 200


def test_the_key_outlasts_a_rename_but_not_a_renewal_or_the_task(api, url, job):
    save(FEED | {"name": "new"}, task=Task.objects.get())
    apply(FEED)
    assert api("GET tasks/new/ping_url")["url"] == url != api("GET tasks/feed/ping_url")["url"]
    renewed = api("POST tasks/new/ping_url")["url"]
    assert [job.get(each).status_code for each in (url, renewed)] == [404, 200]
    assert command("ping_url", "new")[0].strip()[-36:] == renewed[-36:]
    apply({"name": "new", "command": "true"})
    api("GET tasks/new/ping_url", status=409)
    assert job.get(renewed).status_code == 404
    deleted = api("GET tasks/feed/ping_url")["url"]
    api("DELETE tasks/feed", status=204)
    assert job.get(deleted).status_code == 404


def test_a_copy_in_the_wizard_gets_its_own_key(api, url, admin_client):
    form = WizardForm(admin_client, query=f"?copy={Task.objects.get().pk}")
    assert form.fill(name="second").save().type == "external"
    assert api("GET tasks/second/ping_url")["url"] != url


def test_only_editors_see_the_key(api, url, client_with):
    key, page = api("POST tasks/feed/ping_url")["url"][-36:], f"/tasks/{Task.objects.get().pk}/"
    assert key in client_with("editor").get(page).text
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM tasks_pingkey")
        stored = cursor.fetchall()
    seen = [
        client_with("operator").get(page).text,
        command("export"),
        api("GET tasks/feed"),
        list(LogEntry.objects.values()),
        list(Revision.objects.values()),
        stored,
    ]
    assert key not in json.dumps(seen, default=str)


def test_the_log_of_a_failed_ping_has_no_key(url, job, monkeypatch, caplog):
    def fail(*_):
        raise OperationalError("gone")

    monkeypatch.setattr(pings, "receive", fail)
    (hiding,) = (each for one in logging.root.handlers for each in one.filters)
    assert isinstance(hiding, HideKeys)
    assert job.get(url).status_code == 503
    (record,) = (each for each in caplog.records if each.name == "django.request")
    assert url[-36:] not in str(vars(record))


def test_what_could_not_work_is_refused_or_noted(db):
    keys = {"outputs": ["rows"], "postconditions": [{"output_contains": "x"}], "run_on": "every"}
    assert problems(FEED | keys).keys() == keys.keys()
    assert "1 s to 366 days" in str(problems(FEED | {"external": {"grace": "0s"}}))
    assert "no effect on an outside job" in str(save(FEED | {"retries": 2}).notes)
    apply(FEED | {"external": {"grace": "1h"}})
    exported = command("export")[0]
    assert ("external: 1h" in exported, "overlap" in exported) == (True, False)


def test_the_pages_cron_line_reports_by_curl(site):
    site.apply(FEED | {"schedules": [{"cron": "0 2 29 2 *"}]})
    address = site.serve("--no-worker")
    show = (
        "from django.contrib.auth.models import User; from django.test import Client;"
        "from scheduler_site.accounts import tokens; user = User.objects.get();"
        "print(tokens.create(None, user).text);"
        f"client = Client(headers={{'host': '{address[7:]}'}}); client.force_login(user);"
        "print(client.get('/tasks/1/').text.split('ping-line')[1].split('>')[1].split('<')[0])"
    )
    token, line = site.command("shell", "-v", "0", "--command", show).stdout.splitlines()
    assert line.startswith("0 2 29 2 * curl ")
    script = line.split(None, 5)[5].replace("your-command", "sh -c 'exit 7'")
    subprocess.run(["sh", "-c", script], check=True, env={"PATH": "/usr/bin:/bin"})
    client = dueline.Client(address, token)
    (run,) = client.history("feed")
    assert (run.status, run.exit_code) == ("error", 7)
    assert client.ping_url("feed") in line
    assert client.ping_url("feed", renew=True) not in line
