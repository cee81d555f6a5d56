from tasks.models import SqlMaintain
from tests.support.screens import words


def test_a_sql_maintain_is_added_and_deleted(admin_client):
    admin_client.post("/maintains/add/", {"name": "purge", "public": "on", "sql": "select :day"})
    assert "purge — Yes" in words(admin_client.get("/maintains/"))
    admin_client.post("/maintains/delete/", {"id": SqlMaintain.objects.get().pk})
    assert not SqlMaintain.objects.exists()


def test_python_maintains_are_listed_with_the_file_that_does_not_import(admin_client, maintains):
    maintains.write("@maintain(public=True)\ndef archive(days: int = 3): ...")
    maintains.write("def broken(:", "bad.py")
    shown = words(admin_client.get("/maintains/"))
    assert "archive days" in shown
    assert "bad.py does not import" in shown


def test_the_form_says_on_which_database_it_runs(admin_client, monkeypatch, settings):
    assert "On Dueline's own database" in words(admin_client.get("/maintains/add/"))
    for alias in ("DEFAULT", "LEDGER"):
        monkeypatch.setenv(f"DUELINE_DATASOURCE_{alias}", "postgresql://batch:hidden@db/ledger")
    settings.DUELINE_MULTI_DATABASE = True
    shown = words(admin_client.get("/maintains/add/"))
    assert "_database_ can choose another: ledger." in shown
    assert "own database" not in shown
    assert "hidden" not in shown
