"""Every screen and dialog, and how to get it onto the page. Names in braces are of `night.py`."""

from collections.abc import Callable
from dataclasses import dataclass

from django.conf import settings
from django.template.loader import render_to_string


@dataclass(frozen=True)
class Screen:
    path: str
    #: What to do once it is there, to bring it into the state that is checked.
    then: Callable | None = None
    #: For a dialog, the page over which it opens.
    over: str | None = None

    def __str__(self):
        return f"{self.path} {self.then.__name__}" if self.then else self.path


def dialog(path, then=None, over="/tokens/"):
    return Screen(path, then, over)


def refused(page):
    """Sends the form as it is, past the browser's own checks."""
    form = page.locator("dialog[open] form, main form[method=post]").first
    form.evaluate("form => { form.noValidate = true; form.requestSubmit(); }")
    page.locator(".dl-errors, .errornote, .dl-bad[role=alert]:visible").first.wait_for()


def sent(page):
    page.locator("#dialog .dl-primary").click()
    page.locator("#outcome .dl-notice").wait_for()


def ticked(page):
    page.get_by_label("Select extract").check()


def with_menus_open(page):
    page.evaluate("document.querySelectorAll('#sidebar details').forEach(fold => fold.open = true)")


def unfolded(page):
    page.evaluate("document.querySelectorAll('main details').forEach(fold => fold.open = true)")


def wizard_step(title):
    def step(page):
        page.get_by_role("tab", name=title).click()
        unfolded(page)

    step.__name__ = title
    return step


def with_a_problem_in_each_step(page):
    for title, button in [
        ("Parameters", "Add a parameter"),
        ("Dependencies", "Wait for a task"),
        ("Report", "Add a report"),
    ]:
        page.get_by_role("tab", name=title).click()
        page.get_by_role("button", name=button).click()
        page.locator(".wz-row :focus").wait_for()
        page.keyboard.type("no such thing")
    page.get_by_role("tab", name="Launch").click()
    page.get_by_role("radio", name="On a schedule").check()
    page.get_by_role("radio", name="Cron").check()
    page.get_by_role("button", name="Create task").click()
    page.locator(".wz-problem:visible").first.wait_for()
    assert page.get_by_role("tab", name="has a problem").count() == len(STEPS)


def with_coloured_output(page):
    page.get_by_text("colour 31").wait_for()


def of_type(value):
    def choose(page):
        page.locator(f"[name=type][value={value}]").check()

    choose.__name__ = value
    return choose


def previewed(page):
    page.fill("[name=crontab]", "MAILTO=root\n0 2 * * * /srv/backup.sh\n@reboot /srv/start.sh")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import 1 task").wait_for()


def with_a_file_of_dates(page):
    file = {"name": "closed.csv", "mimeType": "text/csv", "buffer": b"2027-03-01,Stocktaking\n"}
    page.set_input_files("[type=file]", file)
    page.locator("#edited .dl-primary").click()
    page.get_by_text("The file has 1 date").wait_for()


def made(page):
    page.fill("[name=name]", "deploy")
    page.locator("#edited .dl-primary").click()
    page.get_by_text("Copy it now.").wait_for()


def logged_out(page):
    page.locator("#logout-form").evaluate("form => form.submit()")
    page.get_by_text("Your tasks go on running.").wait_for()


def wrong_password(page):
    page.fill("[name=username]", "nobody")
    page.fill("[name=password]", "wrong")
    with page.expect_navigation():
        page.get_by_role("button", name="Log in").click()


def locked_out(page):
    for _ in range(settings.AXES_FAILURE_LIMIT - 1):
        wrong_password(page)
    page.get_by_text("Too many failed logins").wait_for()


def error_page(name):
    def show(page):
        page.set_content(render_to_string(f"{name}.html"))

    show.__name__ = name
    return show


STEPS = ["Basic information", "Parameters", "Launch", "Dependencies", "Report"]
TYPES = ["script", "maintain", "http", "transfer", "external", "group"]
#: What is checked on an empty home too.
LISTS = [
    *("/", "/day/", "/tasks/", "/history/", "/forecast/", "/service-levels/", "/inbox/"),
    *("/workers/", "/calendars/", "/servers/", "/pools/", "/tokens/", "/maintains/", "/outbox/"),
]
OF_AN_EMPTY_HOME = [
    *map(Screen, LISTS),
    Screen("/tasks/add/"),
    *(Screen("/tasks/add/", of_type(each)) for each in TYPES),
    Screen("/nowhere/"),
    *(Screen("/nowhere/", error_page(name)) for name in ("403", "403_csrf", "500")),
    Screen("/scheduler/api/v1/docs"),
    Screen("/system-jobs/", with_menus_open),
    Screen("/password_change/", refused),
    Screen("/password_change/done/"),
    Screen("/password_change/done/", logged_out),
    Screen("/login/"),
    Screen("/login/", wrong_password),
    Screen("/login/", locked_out),
]
OF_A_NIGHT = [
    *map(Screen, LISTS),
    Screen("/day/?view=graph"),
    Screen("/day/?what_if=load%3D%2B40m"),
    Screen("/tasks/", ticked),
    Screen("/history/?date=never"),
    *(Screen(f"/tasks/{{{name}}}/") for name in ("close", "long", "partner", "every-option")),
    Screen("/tasks/{extract}/?at=2027-01-05T01:00"),
    *(
        Screen(f"/executions/{{run_of_{name}}}/")
        for name in ("load", "settle", "close", "branches")
    ),
    Screen("/executions/{run_of_extract}/", with_coloured_output),
    Screen("/executions/{failed}/"),
    *(Screen("/tasks/{every-option}/edit/", wizard_step(title)) for title in STEPS),
    Screen("/tasks/{collect}/edit/", wizard_step("Launch")),
    Screen("/tasks/add/", with_a_problem_in_each_step),
    *(Screen("/tasks/add/", wizard_step(title)) for title in STEPS[1:]),
    # A dialog whose address is opened is a page. A mail leads an approver to this one.
    Screen("/executions/{run_of_pay}/approval/"),
    *map(Screen, ["/projects/", "/users/", "/groups/", "/roles/", "/properties/", "/audit/"]),
    Screen("/settings/"),
    Screen("/servers/add/", refused),
    Screen("/servers/{warehouse-db}/"),
    Screen("/calendars/add/", refused),
    Screen("/calendars/{calendar}/"),
    Screen("/calendars/{calendar}/edit/"),
    Screen("/calendars/{calendar}/import/", with_a_file_of_dates),
    Screen("/import/crontab/", previewed),
    Screen("/tokens/add/"),
    Screen("/tokens/add/", made),
    Screen("/projects/{project}/reports/add/"),
    Screen("/projects/{project}/reports/{report}/"),
    *(
        Screen(path)
        for folder, name in [
            ("pools", "pool"),
            ("projects", "project"),
            ("users", "user"),
            ("groups", "group"),
            ("roles", "role"),
            ("properties", "property"),
            ("maintains", "maintain"),
        ]
        for path in (f"/{folder}/add/", f"/{folder}/{{{name}}}/")
    ),
    dialog("/day/tasks/{load}/", over="/day/"),
    *map(
        dialog,
        [
            "/tasks/pause/?task={load}",
            "/tasks/delete/?task={extract}",
            "/tasks/{long}/revisions/2/",
            "/tasks/{long}/revisions/1/revert/",
            "/tasks/{long}/actions/",
            "/tasks/{pay}/launch/",
            "/tasks/{partner}/renew-ping-url/",
            "/tasks/{publish}/hold/",
            "/tasks/{archive}/release/",
            "/tasks/{publish}/skip/",
            "/tasks/{rotate}/unskip/",
            "/tasks/{extract}/rerun/",
            "/executions/{run_of_settle}/actions/",
            "/executions/{run_of_settle}/force/",
            "/executions/{run_of_load}/stop/",
            "/executions/{run_of_pay}/approval/",
            "/executions/{run_of_close}/resume/",
            "/executions/{run_of_close}/resume-from/",
            "/executions/{failed}/run-again/",
            "/executions/{failed}/acknowledge/",
            "/executions/{failed}/unacknowledge/",
            "/executions/{failed}/note/",
            "/servers/delete/?id={bank}",
            "/servers/{mail}/test-mail/",
            "/servers/{warehouse-db}/forget-key/",
            "/servers/{warehouse-db}/windows/add/",
            "/calendars/activate/?id={calendar}",
            "/calendars/deactivate/?id={calendar}",
            "/calendars/delete/?id={calendar}",
            "/calendars/{calendar}/days/2027-01-07/",
            "/pools/delete/?id={pool}",
            "/projects/delete/?id={project}",
            "/projects/{project}/members/add/",
            "/users/delete/?id={user}",
            "/groups/delete/?id={group}",
            "/roles/delete/?id={role}",
            "/properties/delete/?id={property}",
            "/maintains/delete/?id={maintain}",
        ],
    ),
    dialog("/tasks/{extract}/backfill/", refused),
    dialog("/executions/{failed}/set-ok/", refused),
    dialog("/executions/{failed}/acknowledge/", sent),
]
