"""Giving a secret as a file: in a definition, through the API and on the pages."""

import pytest
import yaml

from servers.models import Server
from tasks.models import Property
from tests.support.api import Caller, make_member
from tests.support.definitions import apply, apply_text, command, problems, refusal
from tests.support.screens import words

pytestmark = pytest.mark.django_db

FILE = {"file": "/run/secrets/word"}
BOX = {"name": "box", "type": "ssh", "host": "box.example.com", "user": "batch"}


def test_an_export_has_the_paths_and_applies_unchanged():
    servers = [
        {"name": "app", "type": "app", "url": "https://app.example.com/", "token": FILE},
        BOX | {"port": 22, "password": FILE, "private_key": FILE, "passphrase": FILE},
        {"name": "shop", "type": "database", "url": FILE},
    ]
    apply(servers=servers, properties=[{"key": "word", "value": FILE}])
    exported = command("export")[0]
    assert yaml.safe_load(exported)["servers"] == servers
    assert yaml.safe_load(exported)["properties"] == [
        {"key": "word", "value": FILE, "secret": True}
    ]
    apply_text(exported, "--check")


def test_a_file_is_kept_replaced_and_cleared_as_any_secret_is():
    def stored(value):
        apply(servers=[BOX | {"type": "ftp", "password": value}])
        apply(properties=[{"key": "word", "value": value}])
        server, row = Server.objects.get(), Property.objects.get()
        assert (server.password, server.password_file) == (row.value, row.file)
        return row.value, row.file

    assert stored("typed") == ("typed", "")
    assert stored(FILE) == stored(None) == ("", FILE["file"])
    assert stored("again") == ("again", "")
    assert Property.objects.get().secret
    stored(FILE)
    assert stored({"clear": True}) == ("", "")


def test_a_file_does_not_follow_a_server_to_a_new_address():
    apply(servers=[BOX | {"password": FILE}])
    assert "Enter it again" in refusal(apply, servers=[BOX | {"host": "other.example.com"}])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"value": {"file": "word"}}, "value.file: Give a file's whole path"),
        ({"value": {"file": ""}}, "value.file: Give the file's path"),
        ({"value": {"file": ["/a"]}}, "value.file: Give the file's path"),
        ({"value": FILE, "secret": False}, "always secret"),
    ],
)
def test_what_cannot_work_is_refused(entry, message):
    assert message in refusal(apply, properties=[{"key": "word"} | entry])


def test_no_task_and_no_launch_can_name_a_file(api):
    secret = {"name": "key", "type": "secret", "source": "variable"}
    for task in (
        {"command": "true", "parameters": [secret | {"value": FILE}]},
        {"http": {"url": "https://example.com/", "token": FILE}},
    ):
        (message,) = problems({"name": "load"} | task).values()
        assert message.startswith("Only a property's or a server's secret can be a file.")
    apply({"name": "load", "command": "true", "parameters": [secret]})
    assert api.send("POST tasks/load/run", {"parameters": {"key": FILE}}).status_code == 422
    Caller(make_member("editor", "default"))("PUT servers/box", BOX | {"password": FILE}, 403)
    assert api("PUT servers/box", BOX | {"password": FILE}, 201)["password"] == FILE


def test_the_servers_page_takes_a_file_and_its_test_says_that_it_is_missing(admin_client, tmp_path):
    path, posted = str(tmp_path / "word"), BOX | {"active": "on", "host": "127.0.0.1"}
    both = admin_client.post("/servers/add/", posted | {"password": "a", "password_file": path})
    assert "not both" in words(both)
    said = admin_client.post(
        "/servers/add/", posted | {"password_file": path, "test": ""}, follow=True
    )
    assert f"The secret file {path}, for the server box, is missing" in said.text
    address = f"/servers/{Server.objects.get().pk}/"
    assert "SSH needs a password" in words(
        admin_client.post(address, posted | {"password_file": ""})
    )
    admin_client.post(address, posted | {"password": "typed", "password_file": ""})
    assert Server.objects.values_list("password", "password_file").get() == ("typed", "")


def test_the_propertys_page_takes_a_file_in_place_of_its_value(admin_client):
    apply(properties=[{"key": "word", "value": "was plain"}])
    address = f"/properties/{Property.objects.get().pk}/"
    admin_client.post(address, {"key": "word", "value": "was plain"} | FILE)
    assert Property.objects.values_list("value", "secret").get() == ("", True)
    assert "Secret file /run/secrets/word" in words(admin_client.get("/properties/"))
    emptied = admin_client.post(address, {"key": "word", "secret": "on", "file": ""})
    assert "Give a value, or the file" in words(emptied)
