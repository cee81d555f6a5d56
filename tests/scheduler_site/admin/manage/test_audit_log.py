from tests.support.definitions import save
from tests.support.screens import words


def test_a_difference_is_told_in_words_and_a_command_as_it_was_typed(admin_client):
    save({"name": "load", "command": "true", "active": False, "description": "<b>Nightly</b>"})
    log = words(admin_client.get("/audit/"))
    assert "the command line Create Task load" in log
    assert all(it in log for it in ("Command: true", "Active: no", "<b>Nightly</b>"))
