"""What is typed into a server's form, or stored behind it, is not dropped without a word."""

import pytest

from servers.models import Server
from tests.servers.test_secret_inputs import ticked
from tests.support.definitions import apply, apply_text, command, refusal
from tests.support.screens import words
from tests.support.sshd import make_key

BOX = {"name": "box", "type": "ssh", "host": "db1.example.com", "user": "batch"}
MAIL = {"name": "mail", "type": "smtp", "host": "mail.example.com", "sender": "a@example.com"}


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path / "key", "-t", "ed25519", "-a", "1", passphrase="sesame").strip()


def test_typed_secrets_are_saved_once_the_errors_are_corrected(admin_client, key):
    server = Server.objects.create(**BOX, port=22, password="old")
    address = f"/servers/{server.pk}/"
    refused = admin_client.post(address, BOX | {"user": "", "password": "new", "private_key": key})
    refused = admin_client.post(address, BOX | ticked(refused.text))
    assert "give its passphrase" in words(refused)
    assert "PRIVATE KEY" not in refused.text
    saved = admin_client.post(address, BOX | ticked(refused.text) | {"passphrase": "sesame"})
    server.refresh_from_db()
    assert (saved.status_code, server.password, server.private_key) == (302, "new", key)


def test_a_new_host_erases_the_key_only_when_that_is_asked_for(admin_client, key):
    server = Server.objects.create(**BOX, port=22, private_key=key, passphrase="sesame")
    address, moved = f"/servers/{server.pk}/", BOX | {"host": "db2.example.com"}
    refused = admin_client.post(address, moved | {"password": "new"})
    assert list(refused.context["form"].errors) == ["private_key"]
    assert Server.objects.get().private_key == key
    admin_client.post(address, moved | ticked(refused.text) | {"forget_secrets": "on"})
    assert Server.objects.values_list("password", "private_key").get() == ("new", "")


def test_a_definition_that_erases_the_key_says_so(db, key):
    Server.objects.create(**BOX, port=22, private_key=key, passphrase="sesame")
    moved = BOX | {"host": "db2.example.com", "password": "new"}
    assert "its stored private key is removed" in "".join(
        apply_text(f"{{version: 1, servers: [{moved}]}}")
    )


@pytest.mark.parametrize(("stored", "saved"), [(587, 465), (2525, 2525)])
def test_the_usual_port_follows_the_security_and_another_stays(admin_client, stored, saved):
    address = f"/servers/{Server.objects.create(**MAIL, security='starttls', port=stored).pk}/"
    shown = admin_client.get(address).context["form"]["port"].value() or ""
    admin_client.post(address, MAIL | {"port": shown, "security": "tls"})
    assert Server.objects.get().port == saved


@pytest.mark.parametrize(("security", "port", "usual"), [("tls", 587, 465), ("starttls", 465, 587)])
def test_the_port_of_the_other_security_is_saved_with_a_note(admin_client, security, port, usual):
    typed = MAIL | {"security": security, "port": port}
    said = admin_client.post("/servers/add/", typed, follow=True).text
    assert f"usually goes with port {usual}, not {port}" in said
    assert Server.objects.get().port == port


def test_detaching_is_on_unless_a_definition_or_the_page_turns_it_off(admin_client):
    box = BOX | {"password": "x"}
    apply(servers=[box])
    assert Server.objects.get().as_data().detach
    assert "detach" not in command("export")[0]
    apply(servers=[box | {"detach": False}])
    assert not Server.objects.get().as_data().detach
    assert "detach: false" in command("export")[0]
    admin_client.post(f"/servers/{Server.objects.get().pk}/", BOX | {"detach": "on"})
    assert Server.objects.get().detach
    assert "does not take this key" in refusal(apply, servers=[MAIL | {"detach": False}])
