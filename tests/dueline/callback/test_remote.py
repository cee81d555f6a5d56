import asyncio
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import httpx
import psutil
import pytest

from dueline import ConnectionLost, Context, Failure
from dueline.callback.remote import list_maintains, run_remotely
from dueline.callback.running import without_blocking
from dueline.messages import pack_context, unpack_context
from tasks.actions.maintains import catalog
from tasks.models import Project
from tests.support.application import TOKEN, Application
from tests.support.parts import free_port, wait_for

LOGIN = {"Authorization": f"Bearer {TOKEN}"}
CALL = {"call": "a" * 64, "maintain": "fail", "context": pack_context(Context())}


def is_gone(context):
    try:
        return psutil.Process(int(context.output.text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_client_wheel_holds_the_one_package(client_wheel):
    with zipfile.ZipFile(client_wheel) as wheel:
        names = wheel.namelist()
    assert {name.split("/")[0].split("-")[0] for name in names} == {"dueline", "dueline_client"}
    assert {"dueline/py.typed", "dueline/callback/urls.py"} <= set(names)
    assert not [name for name in names if name.endswith(".pyc")]


def test_the_catalog_lists_an_applications_public_maintains(application):
    listed = catalog.available(application.server)
    assert list(listed.maintains) == ["close_orders", "count", "fail", "hang"]
    assert listed.maintains["close_orders"] == catalog.MaintainInfo(
        "close_orders",
        "Close the old orders.",
        "remote",
        [catalog.MaintainParameter("days", "integer", "30")],
    )


def test_a_connection_test_says_what_failed(application):
    for change, message in [
        ({"token": "wrong"}, "refused the token"),
        ({"url": application.url + "elsewhere"}, "does not lead to dueline.callback.urls"),
        ({"url": f"http://127.0.0.1:{free_port()}"}, "Cannot reach shop.*refused"),
    ]:
        server = replace(application.server, **change)
        with pytest.raises(Failure, match=message):
            list_maintains(server)
        with pytest.raises(Failure, match=message):
            run_remotely(server, "fail", Context())
        assert len(catalog.available(server).problems) == 1


def test_output_warnings_and_the_result_come_back(application, maintains):
    outcome = maintains.run("close_orders", {"days": 5}, server=application.server, user="operator")
    assert json.loads(outcome.result) == [5, "operator", "default", None]
    assert maintains.context.output.text("stdout") == "closing é\n"
    assert maintains.context.output.text("stderr") == "one is odd\n"
    assert maintains.context.warnings == ["An order has no address."]


def test_routing_picks_among_the_applications_own_datasources(application, maintains, settings):
    settings.DUELINE_MULTI_DATABASE = True
    Project.objects.create(name="team", maintains=["*"])

    def run(alias, **fields):
        parameters = {"_database_": alias}
        return maintains.run("close_orders", parameters, server=application.server, **fields)

    assert json.loads(run("archive").result)[2] == "archive"
    assert "undefined datasource" in run("nowhere").detail
    assert "not granted the datasource archive" in run("archive", project="team").detail


def test_errors_come_back_and_spare_the_application(application):
    context = Context(parameters={"hard": True})
    assert run_remotely(application.server, "fail", context).detail.endswith("with code 9.")
    context = Context()
    assert run_remotely(application.server, "fail", context).detail == "ValueError: no stock"
    assert "Traceback" in context.output.text("stderr")
    with pytest.raises(Failure, match="no public maintain named private"):
        run_remotely(application.server, "private", Context())


def test_a_timeout_ends_the_maintain_in_the_application(application):
    context = Context()
    context.interrupted = lambda: context.output.text().endswith("\n")
    assert run_remotely(application.server, "hang", context).status == "error"
    assert is_gone(context)


def test_the_maintain_is_ended_when_dueline_goes_away(application):
    context = Context()
    body = CALL | {"call": "b" * 64, "maintain": "hang"}
    with httpx.stream("POST", application.url + "run", json=body, headers=LOGIN, timeout=60) as run:
        printed = (json.loads(line).get("stdout") for line in run.iter_lines())
        context.output.write(next(filter(None, printed)))
    wait_for(lambda: is_gone(context))


def test_an_application_that_dies_is_a_lost_connection(client_environment, tmp_path):
    context = Context()
    with Application(client_environment, tmp_path) as doomed, ThreadPoolExecutor() as threads:
        running = threads.submit(run_remotely, doomed.server, "hang", context)
        wait_for(lambda: context.output.text().endswith("\n"))
        with pytest.raises(ConnectionLost, match="started before"):
            run_remotely(doomed.server, "hang", context)
        doomed.process.kill()
        with pytest.raises(ConnectionLost, match="The connection to shop was lost"):
            running.result()
    wait_for(lambda: is_gone(context))


def test_one_attempt_runs_once_across_processes(application, client_environment, tmp_path):
    context = Context(execution=7, parameters={"file": str(tmp_path / "tally")})
    with Application(client_environment, application.folder) as twin:
        with ThreadPoolExecutor() as threads:
            for each in [application, twin] * 3:
                threads.submit(run_remotely, each.server, "count", context)
        for each in (application, twin):
            assert run_remotely(each.server, "count", context).result == "counted"
        assert (tmp_path / "tally").read_text() == "x"
        run_remotely(twin.server, "count", replace(context, attempt=2))
    assert (tmp_path / "tally").read_text() == "xx"


def test_without_a_token_the_callback_does_nothing(client_environment, tmp_path):
    with Application(client_environment, tmp_path, DUELINE_CALLBACK_TOKEN="") as open_door:
        for headers in ({}, {"Authorization": "Bearer"}, LOGIN):
            assert httpx.post(open_door.url + "run", json=CALL, headers=headers).status_code == 404
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("body", "status"),
    [
        pytest.param(b" " * (2**20 + 1), 413, id="oversized"),
        pytest.param(b"[" * 100_000, 400, id="nested"),
        (b"\xff", 400),
        ([], 400),
        (CALL | {"call": "../x"}, 400),
        (CALL | {"context": None}, 400),
        (CALL | {"context": CALL["context"] | {"database": 1}}, 400),
        (CALL | {"context": CALL["context"] | {"parameters": {"a": ["decimal", "x"]}}}, 400),
        (CALL | {"context": CALL["context"] | {"due_at": ["datetime", "2027-01-01 ../x"]}}, 400),
        (CALL | {"maintain": []}, 422),
    ],
)
def test_a_bad_body_is_refused(application, body, status):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = httpx.post(application.url + "run", content=content, headers=LOGIN, timeout=60)
    assert response.status_code == status


def test_every_route_needs_the_token_and_a_get_runs_nothing(application):
    for route in ("maintains", "run", "stop"):
        for headers in ({}, {"Authorization": "Bearer é".encode()}):
            assert httpx.post(application.url + route, headers=headers).status_code == 401
    assert httpx.get(application.url + "run", headers=LOGIN).status_code == 405


def test_under_asgi_lines_are_passed_on_one_by_one_and_closing_reaches_their_source():
    events = []

    def source():
        try:
            yield b"first"
            events.append("read ahead")
        finally:
            events.append("closed")

    async def read_one():
        lines = without_blocking(source())
        events.append(await anext(lines))
        await lines.aclose()

    with ThreadPoolExecutor() as threads:
        threads.submit(asyncio.run, read_one()).result()
    assert events == [b"first", "closed"]


def test_a_remote_maintain_gets_the_business_date_and_sets_outputs(application, tmp_path):
    context = Context(parameters={"file": str(tmp_path / "tally")}, business_date=date(2026, 5, 1))
    assert run_remotely(application.server, "count", context).status == "ok"
    assert context.outputs.texts == {"day": "2026-05-01"}


def test_a_scheduler_that_sends_no_business_date_means_the_due_date():
    message = pack_context(Context(business_date=date(2026, 5, 1)))
    del message["business_date"]
    context = unpack_context(message)
    assert context.business_date == context.due_at.date()
