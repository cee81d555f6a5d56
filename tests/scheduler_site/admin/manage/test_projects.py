from datetime import date

from django.contrib.auth.models import User

from scheduler_site.definitions.save import save_task
from servers.models import Server
from tasks.engine.controls import backfills
from tasks.models import Project, Role
from tests.support.clock import at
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


def test_a_default_report_can_escalate_undone_work(admin_client, other_project):
    reports = f"/projects/{other_project.pk}/reports"
    rule = {"type": "broadcast", "users": "admin", "when": "failed", "after": "15m"}
    assert "Nothing was saved" in words(admin_client.post(f"{reports}/add/", rule | {"when": "ok"}))
    admin_client.post(f"{reports}/add/", rule)
    report = other_project.default_reports.get()
    assert (report.when, report.after) == (["failed"], 900)
    assert 'value="15m"' in admin_client.get(f"{reports}/{report.pk}/").text
    assert "if still open after 15 min" in words(admin_client.get(f"/projects/{other_project.pk}/"))


def test_another_day_start_is_shown_before_it_is_saved(admin_client, other_project, clock):
    clock.set("2027-01-04 12:00")
    schedule = {"times": ["02:00"], "weekdays": "mon-fri"}
    common = {"project": "payroll", "command": "date", "schedules": [schedule]}
    other_project.unrestricted = True
    other_project.save()
    task = save_task({"name": "load", **common}, None).task
    save_task({"name": "own-day", "day_starts": "01:00", **common}, None)
    backfills.backfill(task, at("2027-01-01 00:00"), at("2027-01-01 12:00"), "admin")
    address = f"/projects/{other_project.pk}/"
    typed = {"name": "payroll", "unrestricted": "on", "day_starts": "07:00"}

    answer = admin_client.post(address, typed | {"previewed": "06:00:00"})
    assert "1 task will start at 07:00, instead of 00:00. 1 stored execution gets" in words(answer)
    assert "load Added Sat 9 Jan, 02:00 UTC Removed Mon 11 Jan, 02:00 UTC" in words(answer)
    assert "own-day" not in answer.text
    assert Project.objects.get(name="payroll").day_starts is None

    assert 'name="previewed" value="07:00:00"' in answer.text
    assert admin_client.post(address, typed | {"previewed": "07:00:00"}).status_code == 302
    assert task.executions.get().business_date == date(2026, 12, 31)
    assert 'value="07:00"' in admin_client.get(address).text
    assert admin_client.post(address, typed | {"description": "Pay"}).status_code == 302
    assert "Correct the marked" in words(admin_client.post(address, typed | {"day_starts": "x"}))
