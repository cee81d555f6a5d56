"""Two people have a dialog open, and both send it."""

import re

import pytest

from scheduler_site import operations
from tasks.engine import controls
from tasks.models import Execution
from tests.support.factories import make_task
from tests.support.screens import HTMX, words
from tests.support.troubles import NIGHTLY

pytestmark = pytest.mark.django_db


@pytest.fixture
def opened(night):
    """Opens a dialog, lets a second pass, and returns a function that sends it."""

    def open_dialog(client, address, **typed):
        night.clock.advance(seconds=1)
        hidden = r'<input type="hidden" name="(\w+)" value="([^"]*)"'
        fields = dict(re.findall(hidden, client.get(address, headers=HTMX).text)) | typed
        night.clock.advance(seconds=1)
        return lambda: client.post(address, fields, headers=HTMX)

    return open_dialog


@pytest.fixture
def failed(night):
    make_task("load", schedules=NIGHTLY)
    night.at("2027-01-04 02:00")
    night.end("load", "error")
    return night.last("load")


@pytest.mark.parametrize("ending", [None, "ok", "error"])
@pytest.mark.parametrize("date", [None, "", "2027-01-04", "2026-12-30"])
def test_the_second_to_launch_the_same_work_is_told(
    night, opened, failed, admin_client, client_with, date, ending
):
    address = f"/tasks/{failed.task_id}/launch/"
    if date is None:
        address = f"/executions/{failed.pk}/run-again/"
    first, second = (
        opened(client, address, date=date or "")
        for client in (admin_client, client_with("operator"))
    )
    first()
    winner = night.last("load")
    if ending:
        night.end("load", ending)
    assert re.search(f"admin launched this at .*, as execution {winner.pk}", words(second()))
    assert Execution.objects.count() == 2


def test_a_dialog_that_is_opened_afterwards_warns_and_then_launches(
    night, opened, failed, admin_client
):
    address, again = f"/executions/{failed.pk}/run-again/", controls.run_again(failed, "ana")
    assert f"under way already, as execution {again.pk}" in words(opened(admin_client, address)())
    night.end("load")
    assert f"done already, by execution {again.pk}" in words(admin_client.get(address))
    opened(admin_client, address)()
    assert Execution.objects.count() == 3


def test_a_launch_for_another_date_is_no_rival(opened, failed, admin_client):
    address = f"/tasks/{failed.task_id}/launch/"
    for send in [opened(admin_client, address, date=day) for day in ("2027-01-04", "2027-01-03")]:
        send()
    assert Execution.objects.count() == 3


def test_what_was_done_by_hand_meanwhile_is_not_run_again(opened, failed, admin_client):
    send = opened(admin_client, f"/executions/{failed.pk}/run-again/")
    operations.set_ok(None, failed, "Loaded by hand.")
    assert f"the command line set execution {failed.pk} to OK" in words(send())
    assert Execution.objects.count() == 1


def test_a_success_that_is_no_longer_stored_counts_too(night, opened, failed, admin_client):
    send = opened(admin_client, f"/executions/{failed.pk}/run-again/")
    again = controls.run_again(failed, "ana")
    night.end("load")
    Execution.objects.filter(pk=again.pk).delete()
    assert f"succeeded meanwhile, as execution {again.pk}" in words(send())


def test_a_step_is_not_run_again_beside_the_resume_that_will_run_it(night, opened, admin_client):
    steps = [make_task(name) for name in ("fetch", "book", "mail")]
    root = controls.launch(make_task("close", members=steps), "ana")
    night.end("fetch")
    night.end("book", "error")
    assert "book and mail will run." in words(admin_client.get(f"/executions/{root.pk}/resume/"))
    send = opened(admin_client, f"/executions/{night.last('mail').pk}/run-again/")
    resumed = controls.resume(root, "ana")
    assert re.search(f"ana launched this at .*, as execution {resumed.pk}", words(send()))
