import pytest

from tasks.engine import controls
from tasks.models import Task
from tests.support.definitions import apply
from tests.support.screens import words

pytestmark = pytest.mark.django_db


def launch(**variables):
    return controls.launch(Task.objects.get(), "operator", variables)


def page_of(client, execution):
    return words(client.get(f"/executions/{execution.pk}/"))


def test_a_changed_secret_is_named_but_a_guess_at_it_is_not_judged(admin_client, engine):
    parameters = [
        {"name": "token", "source": "property", "value": "token"},
        {"name": "pin", "type": "secret", "source": "variable", "value": "pin-1234"},
    ]
    task = {"name": "load", "command": 'test "$token" = right', "parameters": parameters}
    apply(task, properties=[{"key": "token", "value": "right", "secret": True}])
    launch()
    engine.run_all()
    apply(properties=[{"key": "token", "value": "wrong", "secret": True}])
    stored, *guesses = launch(), launch(pin="pin-1234"), launch(pin="pin-9999")
    engine.run_all()
    text = page_of(admin_client, stored)
    assert "Parameter token Its secret value has changed. Not compared" in text
    assert "are the same" not in text
    assert "wrong" not in text
    for guess in guesses:
        assert "Parameter pin A secret that was typed" in page_of(admin_client, guess)


@pytest.mark.parametrize(
    ("task", "section", "entry", "edit", "label"),
    [
        (
            {"maintain": "count"},
            "maintains",
            {"name": "count", "sql": "SELECT 1"},
            {"sql": "SELECT 2"},
            "SQL maintain",
        ),
        (
            {"command": "true", "server": "box"},
            "servers",
            {"name": "box", "type": "ssh", "host": "127.0.0.1", "user": "batch", "password": "a"},
            {"password": "b"},
            "Server settings",
        ),
    ],
)
def test_an_edit_of_what_the_task_names_is_told(
    admin_client, engine, task, section, entry, edit, label
):
    def end(status):
        launch()
        return engine.finish(engine.claim()[0], status)

    apply({"name": "load", **task}, **{section: [entry]})
    end("ok")
    before = end("error")
    apply(**{section: [entry | edit]})
    assert f"{label} Edited on" in page_of(admin_client, end("error"))
    assert "are the same. Not compared: scripts" in page_of(admin_client, before)


def test_the_edits_of_an_sql_maintain_are_shown_to_those_who_may_read_it(
    admin_client, client_with, engine
):
    def end(status):
        launch()
        return engine.finish(engine.claim()[0], status)

    apply({"name": "load", "maintain": "count"}, maintains=[{"name": "count", "sql": "SELECT 1"}])
    end("ok")
    for sql in ("SELECT 2", "SELECT 3"):
        apply(maintains=[{"name": "count", "sql": sql}])
    failure = end("error")
    apply(maintains=[{"name": "count", "sql": "SELECT 4"}])
    assert "-SELECT 1 +SELECT 3" in page_of(admin_client, failure)
    text = page_of(client_with("operator"), failure)
    assert ("SQL maintain Edited on" in text, "SELECT" in text) == (True, False)
