from servers.models import Server
from tasks.models import Project, SqlMaintain
from tests.support.api import Caller, make_member

SERVER = {"type": "ssh", "host": "db1.invalid", "user": "batch", "password": "open sesame"}


def test_a_calendar_is_put_read_and_deleted(api):
    dates = [{"date": "2027-12-24", "name": "Christmas Eve"}]

    calendar = api("PUT calendars/ES/Madrid", {"country": "ES", "dates": dates}, 201)

    assert calendar == {"name": "ES/Madrid", "country": "ES", "dates": dates}
    assert api("PUT calendars/ES/Madrid", calendar) == api("GET calendars/ES/Madrid") == calendar
    assert api("GET calendars")["items"] == [calendar]
    assert api.faulty_fields("PUT calendars/bad", {"dates": ["soon"]}) == ["dates[0].date"]
    api("DELETE calendars/ES/Madrid", status=204)
    assert api("GET calendars")["count"] == 0


def test_a_servers_secret_is_kept_but_does_not_follow_it_to_another_host(api):
    server = api("PUT servers/db1", SERVER, 201)
    assert "password" not in server

    api("PUT servers/db1", server)
    api("PUT servers/db1", server | {"host": "other.invalid"}, 422)

    assert Server.objects.values_list("host", "password").get() == ("db1.invalid", "open sesame")


def test_a_server_in_use_is_not_deleted(api):
    api("PUT servers/db1", SERVER, 201)
    api("PUT tasks/report", {"command": "true", "server": "db1"}, 201)

    assert "report" in api("DELETE servers/db1", status=409)["detail"]
    api("DELETE tasks/report", status=204)
    api("DELETE servers/db1", status=204)


def test_an_editor_is_shown_only_the_servers_and_maintains_of_their_projects(api):
    project = Project.objects.create(name="ledger", maintains=["ledger-*"])
    for name in ("ledger-db", "payroll-db"):
        api(f"PUT servers/{name}", SERVER, 201)
        SqlMaintain.objects.create(name=name, sql="SELECT :day")
    project.servers.add(Server.objects.get(name="ledger-db"))
    editor, viewer = (Caller(make_member(name, "ledger")) for name in ("editor", "viewer"))

    for request in ("GET servers", "GET maintains"):
        assert [each["name"] for each in editor(request)["items"]] == ["ledger-db"]
        assert (viewer(request)["count"], api(request)["count"]) == (0, 2)
    assert editor("GET maintains")["items"][0]["parameters"][0]["name"] == "day"


def test_an_inactive_application_is_not_asked_for_its_maintains(api):
    Server.objects.create(name="shop", type="app", active=False)

    assert "inactive" in api("GET maintains?server=shop", status=409)["detail"]
    api("GET maintains?server=nowhere", status=404)
