import pytest
from django.core.management import call_command

from tasks.engine import controls
from tasks.models import Note
from tests.support.factories import make_task
from tests.support.screens import HTMX, words

pytestmark = pytest.mark.django_db


@pytest.fixture
def execution():
    return controls.launch(make_task("load"), "ana")


def test_the_command_adds_a_note_once(execution, capsys):
    call_command("note", execution.pk, "Resent at 04:00.", "--dry-run")
    assert not Note.objects.exists()
    for _ in range(2):
        call_command("note", execution.pk, "Resent at 04:00.")
    dry, first, second = capsys.readouterr().out.splitlines()
    assert dry.startswith("Nothing was changed.")
    assert first == f"Added the note to {execution}."
    assert "That was done by the command line at 2027-01-04" in second
    assert Note.objects.get().text == "Resent at 04:00."


def test_the_route_answers_with_the_execution_and_a_receipt(execution, api):
    route = f"POST executions/{execution.pk}/note"
    answer = api(route, {"note": "Seen."})
    assert (answer["id"], answer["status"], answer["repeated"]) == (execution.pk, "queued", False)
    assert api(route, {"text": "Seen."})["repeated"]
    for body in (None, {"note": " "}, {"note": "x" * 2001}):
        assert api.faulty_fields(route, body) == ["note"]


def test_the_dialog_adds_a_note_that_stays_text(execution, admin_client):
    page = f"/executions/{execution.pk}/"
    assert f'hx-get="{page}note/"' in admin_client.get(page).text
    assert "Add the note" in words(admin_client.get(f"{page}note/", headers=HTMX))
    admin_client.post(f"{page}note/", {"note": "<b>{by}</b>"})
    assert "Note by admin: &lt;b&gt;{by}&lt;/b&gt;" in admin_client.get(page).text
