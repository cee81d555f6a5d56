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
