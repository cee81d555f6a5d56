import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import connection

from reports.choices import Choices
from reports.forms import ReportForm
from reports.models import Report
from reports.rules import (
    clean_report,
    clean_reports,
    replace_reports,
    report_definition,
    stored_rules,
    without_secrets,
)
from servers.models import Server
from tasks.models import Membership, Project, Role, Task

EMAIL = {
    "type": "email",
    "when": ["error", "timeout", "lost"],
    "server": "mail",
    "to": ["ops@example.com"],
    "users": ["admin"],
    "title": "${taskName}: ${status}",
    "message": "Region ${region}: ${statusDetail}",
}
FIRST, SECOND = "json://127.0.0.1/first-token", "json://127.0.0.1/second-token"


@pytest.fixture
def choices(db):
    User.objects.create_superuser("admin")
    Server.objects.create(name="mail", type="smtp")
    Server.objects.create(name="db1", type="ssh")
    return Choices(Project.objects.get(), None)


@pytest.fixture
def editors_choices(choices):
    project = Project.objects.create(name="ledger")
    editor = User.objects.create_user("editor")
    User.objects.create_user("outsider")
    Membership.objects.create(project=project, user=editor, role=Role.objects.get(name="editor"))
    return Choices(project, editor)


def problems(*arguments, clean=clean_report):
    with pytest.raises(ValidationError) as refusal:
        clean(*arguments)
    return {key: " ".join(texts) for key, texts in refusal.value.message_dict.items()}


def test_a_report_as_people_type_it_is_the_clean_one(choices):
    typed = EMAIL | {
        "type": "Email",
        "when": "LOST, error;timeout",
        "to": "ops@example.com; ops@example.com,",
        "users": "admin",
        "from_failure": "1",
        "attach_result": "No",
    }
    assert clean_report(typed, choices) == clean_report(EMAIL, choices) == EMAIL


@pytest.mark.parametrize(
    ("change", "key", "words"),
    [
        ({"type": "pager"}, "type", "email, broadcast"),
        ({"titel": "x"}, "titel", "`title`"),
        ({"url": FIRST}, "url", "does not take"),
        ({"when": ["running"]}, "when", "“running”"),
        ({"when": []}, "when", "at least one"),
        ({"server": "db1"}, "server", "no mail server"),
        ({"server": None}, "server", "required"),
        ({"to": ["ops"]}, "to", "“ops” is no email address"),
        ({"to": [f"{n}@example.com" for n in range(101)]}, "to", "at most 100"),
        ({"to": [], "users": []}, "to", "at least one"),
        ({"to": [{"a": "b"}]}, "to", "list of words"),
        ({"users": ["nobody"]}, "users", "“nobody”"),
        ({"title": ["a"]}, "title", "one value"),
        ({"title": "a\0"}, "title", "Null"),
        ({"from_failure": "0"}, "from_failure", "1"),
        ({"after": "soon"}, "after", "not a duration"),
        ({"after": "8d"}, "after", "at most 1w"),
        ({"after": "15m", "when": ["ok", "recovered"]}, "after", "put right or acknowledged"),
        ({"attach_result": "maybe"}, "attach_result", "true or false"),
    ],
)
def test_a_bad_report_is_refused_at_its_key(choices, change, key, words):
    found = problems(EMAIL | change, choices)
    assert list(found) == [key]
    assert words in found[key]


def test_problems_in_a_list_name_their_place(choices):
    found = problems([EMAIL, "email", {"type": "broadcast"}], choices, clean=clean_reports)
    assert list(found) == ["1", "2.users"]


def test_an_editor_names_only_the_projects_servers_and_people(editors_choices):
    assert editors_choices.users == ["admin", "editor"]
    assert list(problems(EMAIL | {"users": ["outsider"]}, editors_choices)) == ["server", "users"]


@pytest.mark.parametrize(
    "url",
    [
        "syslog://",
        "SYSLOG://local0",
        "fcm://project/device?keyfile=key.json",
        "discord://1234/abcd?template=card.json",
        "discord://1234/abcd?TEMPL%41TE=card.json",
    ],
)
def test_an_editor_cannot_notify_the_workers_host_or_read_its_files(editors_choices, url):
    assert "administrator" in problems({"type": "notify", "url": url}, editors_choices)["url"]


def test_an_editor_keeps_a_url_that_an_administrator_gave(choices, editors_choices):
    stored = clean_reports([{"type": "notify", "url": "syslog://"}], choices)
    assert clean_reports([{"type": "notify"}], editors_choices, stored) == stored


@pytest.mark.parametrize("url", ["nonsense-token", "nope://token", f"{FIRST} {SECOND}", "json://"])
def test_a_bad_url_is_refused_without_being_repeated(choices, url, caplog):
    assert "token" not in problems({"type": "notify", "url": url}, choices)["url"] + caplog.text


def test_a_url_that_is_left_out_stays_with_its_own_report(choices):
    first, second = stored = [
        {"type": "notify", "when": ["ok"], "url": FIRST},
        {"type": "notify", "when": ["error"], "url": SECOND},
    ]

    def urls(*items):
        return [
            rule["url"] for rule in clean_reports([*map(without_secrets, items)], choices, stored)
        ]

    assert urls(second, first) == [SECOND, FIRST]
    assert urls(second) == [SECOND]
    assert urls(first | {"title": "a"}, second | {"title": "b"}) == [FIRST, SECOND]
    with pytest.raises(ValidationError, match=r"0\.url"):
        urls(second | {"title": "which one?"})


def test_stored_reports_come_back_as_they_were_given(choices, django_assert_max_num_queries):
    Task.objects.bulk_create(
        Task(name=str(number), project=choices.project) for number in range(20)
    )
    tasks = list(Task.objects.order_by("pk"))
    later = {"type": "notify", "url": FIRST, "when": "failed", "after": 900}
    given = [EMAIL | {"from_failure": 3, "attach_result": True}, later]
    assert clean_report(later, choices)["after"] == "15m"
    rules = dict.fromkeys([*tasks, choices.project], clean_reports(given, choices))
    replace_reports({tasks[0]: [clean_report(EMAIL, choices)]})
    with django_assert_max_num_queries(17):
        replace_reports(rules)
        assert stored_rules(rules) == rules
    assert "url" not in report_definition(Report.objects.filter(type="notify").first())
    with connection.cursor() as cursor:
        cursor.execute("SELECT url FROM reports_report")
        assert "token" not in str(cursor.fetchall())


def test_the_form_ignores_fields_of_other_types_and_never_shows_the_url(choices):
    typed = {"type": "notify", "when": ["ok"], "to": "half an address", "url": FIRST}
    form = ReportForm(typed, choices=choices)
    assert form.is_valid()
    assert form.rule() == {"type": "notify", "when": ["ok"], "url": FIRST}
    assert "token" not in str(form["url"])
