from servers.models import Server
from tests.support.definitions import apply, apply_text, command, refusal
from tests.support.screens import words

MACHINE = {"name": "box", "type": "ssh", "active": False, "host": "127.0.0.1"}
TASK = {"name": "load", "command": "true", "server": "box"}
PAGE = {"name": "box", "type": "ssh", "host": "127.0.0.1"}


def test_it_is_saved_exported_and_completed_and_then_no_import_undoes_that(admin_client):
    apply(TASK, servers=[MACHINE, {"name": "no host", "active": False}])
    assert "No changes" in apply_text(command("export")[0])[0]
    assert "Needs a login" in words(admin_client.get("/servers/"))
    address = f"/servers/{Server.objects.get(name='box').pk}/"
    assert "Nothing was saved" in words(admin_client.post(address, PAGE | {"active": "on"}))

    admin_client.post(address, PAGE | {"active": "on", "user": "batch", "password": "s3cret"})
    _printed, notes = apply_text("servers: [{name: box, type: ssh, active: false, host: other}]")

    assert "stays as it is" in notes
    server = Server.objects.get(name="box")
    assert (server.active, server.host, server.password) == (True, "127.0.0.1", "s3cret")


def test_it_cannot_be_activated_from_the_list_or_a_file(admin_client):
    apply(servers=[MACHINE, MACHINE | {"name": "a whole one", "user": "u", "password": "p"}])
    ids = {"id": list(Server.objects.values_list("pk", flat=True))}

    assert "box has no login yet" in admin_client.post("/servers/activate/", ids, follow=True).text
    assert "user: This field is required" in refusal(apply, servers=[MACHINE | {"active": True}])
    assert not Server.objects.filter(active=True).exists()


def test_an_inactive_server_does_not_lose_its_login_by_a_blank_user(admin_client):
    apply(servers=[MACHINE | {"user": "batch", "password": "s3cret"}])

    refused = admin_client.post(f"/servers/{Server.objects.get().pk}/", PAGE)

    assert "Nothing was saved" in words(refused)
    assert Server.objects.get().password == "s3cret"
