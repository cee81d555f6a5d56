"""The client against a real `serve --api-only` and its worker."""

import os
import socket
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest

from dueline import Client, Invalid, NotAllowed, NotFound, Refused, Unreachable
from tests.support.definitions import write_files
from tests.support.parts import free_port, wait_for


@pytest.fixture(scope="module")
def served(new_site):
    with new_site() as site:
        address = site.serve("--api-only")
        yield address, site.command("token", "admin").stdout


@pytest.fixture
def client(served):
    address, token = served
    with Client(f"{address}/", token=token, timeout=120) as client:
        yield client
        for task in client.list():
            client.delete(task["name"])


def test_a_task_is_scheduled_rescheduled_unscheduled_and_deleted(client):
    task = client.schedule("tick", {"every": "1d"}, command="echo tock")
    assert client.list() == [task]
    first = wait_for(lambda: client.history("tick"))[-1]
    assert first.wait(60).log() == "tock\n"

    rescheduled = client.reschedule("tick", {"at": datetime(2099, 1, 1, tzinfo=UTC)})
    assert [list(schedule) for schedule in rescheduled["schedules"]] == [["at"]]

    client.unschedule("tick")
    assert client.task("tick") == {"name": "tick", "project": "default", "command": "echo tock"}

    client.delete("tick")
    assert client.list() == []


def test_folders_files_and_mappings_are_applied_as_one_change(client, tmp_path):
    saved_by_windows = "tasks:\r\n- {name: café, command: date}\r\n".encode("utf-16")
    write_files({tmp_path / "base/a.yaml": saved_by_windows})
    sources = tmp_path / "base", {"tasks": [{"name": "café", "retries": 2}]}

    assert client.apply(*sources, check=True).changed
    assert client.list() == []
    assert client.apply(*sources).text == "+ task café\n1 created, 0 unchanged."
    assert client.task("café")["retries"] == 2

    write_files({tmp_path / "base/b.yaml": b"tasks:\n- name: caf\xe9"})
    with pytest.raises(Invalid, match=r"b\.yaml:2: This is not UTF-8"):
        client.apply(*sources)
    with pytest.raises(Invalid, match="cannot be read"):
        client.apply(tmp_path / "absent")
    with pytest.raises(Invalid, match="10 MiB"):
        client.apply({"tasks": ["é" * 1_600_000]})


def test_a_ci_job_applies_a_folder_with_only_a_token(served, client, tmp_path):
    secret = "[{name: key, type: secret, value: {env: KEY}}]"
    task = f"tasks: [{{name: a, command: 'test $key = hush', parameters: {secret}}}]"
    write_files({tmp_path / "a.yaml": task})
    variables = dict(zip(["DUELINE_URL", "DUELINE_TOKEN"], served, strict=True), KEY="hush")

    def job(*options):
        program = [sys.executable, "-m", "dueline", "apply", tmp_path, *options]
        done = subprocess.run(program, env=os.environ | variables, capture_output=True, text=True)
        return done.returncode, (done.stdout + done.stderr).splitlines()[-1]

    assert job()[1].endswith("No value of “KEY” was sent. Name it with --env, or in “env”.")
    assert job("--env", "KEY", "--check") == (1, "1 to create, 0 unchanged. Nothing was saved.")
    assert job("--env", "KEY") == (0, "1 created, 0 unchanged.")
    assert job("--env", "KEY", "--check") == (0, "No changes.")
    assert client.run("a").wait(60).succeeded


def test_a_run_takes_native_values_and_is_launched_once_for_a_key(client):
    variables = [{"name": "day", "type": "date", "source": "variable"}]
    client.schedule("close", command='echo "$day"', parameters=variables)

    first, again = (
        client.run("close", {"day": date(2027, 1, 6)}, idempotency_key="año 7") for _ in range(2)
    )
    ended = client.wait(first.id, 60)

    assert again.id == first.id
    assert (ended.status, ended.succeeded, ended.exit_code) == ("ok", True, 0)
    assert ended.due_at <= ended.started_at <= ended.finished_at
    assert client.log(first.id) == "2027-01-06\n"


def test_a_long_log_arrives_whole(client):
    client.schedule("count", command="seq 500000")

    assert client.run("count").wait(120).log().split() == list(map(str, range(1, 500_001)))


def test_waiting_can_time_out_and_a_stopped_execution_can_be_resumed(client, tmp_path):
    client.schedule("slow", command=f"echo begun; test -e {tmp_path}/go || sleep 300")
    execution = client.run("slow")
    wait_for(execution.log)

    with pytest.raises(TimeoutError, match=r"slow #.* is still running"):
        execution.wait(0.1)
    assert client.stop(execution.id).wait(60).status == "stopped"

    (tmp_path / "go").touch()
    assert execution.resume().wait(60).status == "ok"


@pytest.mark.parametrize("name", ["año nuevo", "50% off?#", "a.b", "%2F"])
def test_a_name_reaches_its_own_task_whatever_it_holds(client, name):
    client.schedule(name, command="true")

    assert client.task(name)["name"] == name


def test_each_kind_of_refusal_is_an_error_of_its_own(client, served):
    with pytest.raises(Invalid) as raised:
        client.schedule("bad", {"cron": "61 * * * *"}, command="true")
    assert list(raised.value.fields) == ["schedules[0].cron"]
    with pytest.raises(NotFound, match="no task “bad”"):
        client.run("bad")

    client.schedule("idle", {"every": "1d"}, command="true", active=False)
    with pytest.raises(Refused, match="inactive"):
        client.run("idle")
    with pytest.raises(Invalid, match="slash"):
        client.delete("idle/schedules")
    with Client(served[0], "wrong") as stranger, pytest.raises(NotAllowed, match="token"):
        stranger.list()
    with (
        Client(f"{served[0]}/else", "any") as astray,
        pytest.raises(NotFound, match="not as Dueline"),
    ):
        astray.list()


def test_the_list_goes_over_pages(client):
    names = [f"task-{number:03}" for number in range(101)]
    for name in names:
        client.schedule(name, command="true")

    assert [task["name"] for task in client.list()] == names


def test_a_closed_or_silent_port_is_unreachable():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (silent.getsockname()[1], free_port()):
            client = Client(f"http://127.0.0.1:{port}", "token", timeout=0.2)
            with client, pytest.raises(Unreachable, match=f"127.0.0.1:{port}"):
                client.list()


@pytest.mark.parametrize(
    ("url", "token"), [("127.0.0.1:8000", "token"), ("http://127.0.0.1", "one\ntwo")]
)
def test_a_bad_address_or_token_is_refused_at_once(url, token):
    with pytest.raises(ValueError, match="must"):
        Client(url, token)


def test_importing_the_client_does_not_import_httpx():
    code = "import sys; from dueline import Client; print('httpx' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_run_for_a_date_says_what_it_waits_for_and_gives_its_items(client, caplog):
    caplog.set_level("INFO", "dueline.client")
    client.schedule("z-list", command='echo names=a >> "$DUELINE_OUTPUT"', outputs=["names"])
    client.schedule(
        "load",
        command="true",
        waits_for=["z-list"],
        parameters=[{"name": "names", "source": "output", "value": "z-list.names"}],
        for_each={"lines_of": "names", "as": "name"},
    )
    day = date(2025, 3, 7)

    waiter = client.run("load", date=day)
    with pytest.raises(TimeoutError, match=r"still queued.*waits for z-list"):
        waiter.wait(0)
    assert (waiter.business_date, waiter.blocked_by) == (day, "waits")
    assert waiter.waits_for in caplog.text

    assert client.run("z-list", date=str(day)).wait(60).outputs == {"names": "a"}
    assert waiter.wait(60).succeeded
    assert [each.item for each in client.children(waiter.id)] == ["a"]
    assert [each.task for each in client.history(date=day)] == ["z-list", "load"]
    assert client.pools() == []
    assert client.list(tag="none") == client.history(tag="none") == []
    assert client.sla("2001-02") == {"month": "2001-02", "tasks": []}


def test_a_failed_workflow_is_put_right_and_run_again(client):
    client.schedule("fetch", command="exit 1", outputs=["rows"])
    rows = {"name": "rows", "source": "output", "value": "fetch.rows"}
    client.schedule("store", command='echo "$rows"', waits_for=["fetch"], parameters=[rows])
    client.schedule("all", group={"mode": "sequential", "members": ["fetch", "store"]})
    first = client.run("all").wait(60)

    fetched = client.set_ok(client.children(first.id)[0].id, "By hand.", {"rows": 7}).execution
    assert (fetched.status, fetched.succeeded, fetched.set_ok_by) == ("error", True, "admin")
    assert client.history("all")[0].wait(60).succeeded

    assert "store will run" in client.resume_from(first.id, "store", dry_run=True).effect
    assert first.resume(from_step="store").wait(60).succeeded
    assert client.rerun("store", first.business_date).execution.wait(60).log() == "7\n"
    assert [each.status for each in client.history("store")] == ["ok", "ok", "ok", "skipped"]
