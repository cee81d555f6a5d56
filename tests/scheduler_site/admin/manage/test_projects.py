from django.contrib.auth.models import User

from servers.models import Server
from tasks.models import Project, Role
from tests.support.factories import make_task
from tests.support.screens import words


def give(client, project, user, role):
    chosen = {"member": f"user_id {user.pk}", "role": Role.objects.get(name=role).pk}
    return client.post(f"/projects/{project.pk}/members/add/", chosen)


def test_grants_are_saved_and_told_in_words(admin_client):
    server = Server.objects.create(name="box")
    grants = {"name": "sales", "servers": server.pk, "properties": "sales.*, rate"}
    admin_client.post("/projects/add/", grants)
    assert "Servers: box; Properties: sales.*, rate" in words(admin_client.get("/projects/"))
    assert "Servers: box" in words(admin_client.get("/audit/"))


def test_an_owner_manages_only_the_members_of_their_own_project(client_with, other_project):
    client, own = client_with("owner"), Project.objects.get(name="default")
    other = User.objects.create_user("newcomer")
    give(client, own, other, "editor")
    give(client, own, other, "viewer")
    assert own.memberships.get(user=other).role.name == "viewer"
    assert "newcomer viewer" in words(client.get(f"/projects/{own.pk}/"))
    assert "payroll" not in words(client.get("/projects/"))
    assert give(client, other_project, other, "owner").status_code == 404
    assert client.post(f"/projects/{own.pk}/", {"name": "default"}).status_code == 403
    assert "lose your own right" in words(give(client, own, client.user, "viewer"))
    client.post(f"/projects/{own.pk}/members/{own.memberships.get(user=other).pk}/remove/")
    assert own.memberships.get().role.name == "owner"


def test_a_default_report_keeps_its_url_without_showing_it(admin_client, other_project):
    reports, url = f"/projects/{other_project.pk}/reports", "json://127.0.0.1:9/hidden-hook"
    admin_client.post(f"{reports}/add/", {"type": "notify", "when": "error", "url": url})
    address = f"{reports}/{other_project.default_reports.get().pk}/"
    assert "hidden-hook" not in admin_client.get(address).text
    shown = admin_client.post(address, {"type": "notify", "when": "late"}, follow=True)
    assert "Chat or webhook: Late" in words(shown)
    report = other_project.default_reports.get()
    assert report.url == url
    assert "hidden-hook" not in admin_client.get("/audit/").text
    admin_client.post(f"{reports}/{report.pk}/remove/")
    assert not other_project.default_reports.exists()


def test_only_an_empty_project_is_deleted(admin_client, other_project):
    make_task("load", project=other_project)
    empty = Project.objects.create(name="empty")
    for project in Project.objects.all():
        admin_client.post("/projects/delete/", {"id": project.pk})
    assert {it.name for it in Project.objects.all()} == {"default", "payroll"}
    assert admin_client.get(f"/projects/{empty.pk}/").status_code == 404
