from auditlog.models import LogEntry

from servers.keys import fingerprint
from servers.models import PinnedHostKey, Server
from tests.support.factories import make_task
from tests.support.screens import words

BOX = {"name": "box", "type": "ssh", "active": "on", "host": "127.0.0.1", "user": "batch"}


def add(client, **fields):
    client.post("/servers/add/", BOX | {"password": "s3cret-word"} | fields)
    return Server.objects.get(name=fields.get("name", "box"))


def test_a_secret_is_never_shown_and_a_blank_keeps_it(admin_client):
    server = add(admin_client)
    address = f"/servers/{server.pk}/"
    assert "s3cret-word" not in admin_client.get(address).text
    refused = admin_client.post(address, BOX | {"user": "", "password": "typed-word"})
    assert "Nothing was saved" in words(refused)
    assert "typed-word" not in refused.text
    admin_client.post(address, BOX | {"user": "other"})
    server.refresh_from_db()
    assert (server.user, server.password) == ("other", "s3cret-word")
    assert "s3cret-word" not in str(list(LogEntry.objects.values("changes")))
    assert "box 127.0.0.1:22 SSH" in words(admin_client.get("/servers/"))


def test_a_test_pins_the_key_and_it_can_be_forgotten(admin_client, sshd):
    said = admin_client.post("/servers/add/", BOX | sshd.definition() | {"test": ""}, follow=True)
    assert "Logged in as" in said.text
    assert "SHA256:" in words(admin_client.get("/servers/"))
    address = f"/servers/{Server.objects.get().pk}/forget-key/"
    question = words(admin_client.get(address))
    assert "Forget the pinned key of box?" in question
    assert fingerprint(PinnedHostKey.objects.get().key) in question
    admin_client.post(address)
    assert not PinnedHostKey.objects.exists()
    assert LogEntry.objects.filter(additional_data__action="forget_host_key").exists()


def test_a_server_in_use_is_not_deleted_and_neither_are_the_others(admin_client):
    used, spare = add(admin_client), add(admin_client, name="a spare")
    make_task("load", server=used)
    ids = {"id": [used.pk, spare.pk]}
    assert "these use it: load" in words(admin_client.get("/servers/delete/", ids))
    assert "in use, by load" in admin_client.post("/servers/delete/", ids, follow=True).text
    admin_client.post("/servers/deactivate/", ids)
    assert list(Server.objects.values_list("active", flat=True)) == [False, False]
    admin_client.post("/servers/delete/", {"id": [spare.pk, "x", "9" * 30]})
    assert list(Server.objects.all()) == [used]


def test_a_maintenance_window_is_added_shown_and_removed(admin_client):
    server = add(admin_client)
    address = f"/servers/{server.pk}/windows/add/"
    backwards = {"starts_at": "2090-01-01T00:00", "ends_at": "2020-01-01T00:00"}
    assert "must be after the start" in words(admin_client.post(address, backwards))
    admin_client.post(address, {"starts_at": "2020-01-01T00:00", "ends_at": "2090-01-01T00:00"})
    assert "In maintenance" in words(admin_client.get("/servers/"))
    admin_client.post(f"/servers/windows/{server.maintenance.get().pk}/remove/")
    assert not server.maintenance.exists()


def test_a_test_mail_arrives_and_a_refusal_is_told(admin_client, mail_server):
    server = add(admin_client, user="", password="", **mail_server.definition)
    address = f"/servers/{server.pk}/test-mail/"
    admin_client.post(address, {"address": "ops@example.com"})
    assert len(mail_server.received_by("ops@example.com")) == 1
    mail_server.answers["gone@example.com"] = "550 No such user"
    assert "No such user" in words(admin_client.post(address, {"address": "gone@example.com"}))


def test_its_page_names_the_tasks_that_use_it(admin_client):
    server = add(admin_client)
    make_task("load", server=server)
    make_task("other")
    assert words(admin_client.get(f"/servers/{server.pk}/")).endswith("Used by load")


def test_a_server_names_the_tasks_that_wait_for_a_file_there(admin_client):
    server = Server.objects.create(name="bank", type="ftp", host="127.0.0.1")
    make_task("load", waits_for=[{"file": name, "server": server} for name in ("/a", "/b")])
    assert words(admin_client.get(f"/servers/{server.pk}/")).count("load waits for a file") == 1
    assert "use it: load." in words(admin_client.get("/servers/delete/", {"id": server.pk}))
