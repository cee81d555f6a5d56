"""The attempts of a `for_each`: its parent's, and its items'."""

import pytest

from servers.models import Server
from tasks.models import Project

FILES = {"name": "files", "source": "output", "value": "list.files"}
BY_LINE = {"for_each": {"lines_of": "files", "as": "file"}, "parameters": [FILES]}
SUNDAY = [{"day": {"weekdays": ["sun"]}}]


def test_the_parent_only_resolves_its_values(attempt):
    files = "a.csv\n" * 100_000
    taken = {"taken_outputs": {"list.files": files}}
    result, printed = attempt(
        "echo ran", preconditions=SUNDAY, outputs=["rows"], claimed=taken, **BY_LINE
    )
    assert (result.status, result.phase, printed) == ("ok", "for_each", "")
    assert result.inputs.parameters == {"files": files}


def test_the_parent_checks_only_if_and_an_item_does_not(attempt):
    fields = {"for_each": {"values": ["a"]}, "only_if": SUNDAY}
    assert attempt(**fields)[0].phase == "only_if"
    assert attempt(claimed={"item": "a"}, **fields)[0].status == "ok"


def test_a_secret_is_no_list_of_items(attempt):
    secret = {"name": "files", "type": "secret", "secret": "a\nb"}
    result, _ = attempt(for_each={"lines_of": "files"}, parameters=[secret])
    assert (result.status, "which is secret" in result.detail) == ("error", True)


def test_an_item_gets_its_variable_and_not_the_list(attempt):
    result, printed = attempt('echo "$file ${files-none}"', claimed={"item": "$(a) b"}, **BY_LINE)
    assert (result.status, result.phase, printed) == ("ok", "", "$(a) b none\n")
    assert result.inputs.parameters == {"file": "$(a) b"}


def test_a_declared_variable_types_the_item(attempt):
    day = {"name": "day", "type": "date", "source": "variable", "format": "%d%m"}
    fields = {"for_each": {"values": ["due"], "as": "day"}, "parameters": [day]}
    assert attempt(**fields)[0].phase == "for_each"
    given = {"given": {"day": "2020-01-01"}}
    assert attempt("echo $day", claimed={"item": "due-1wd"} | given, **fields)[1] == "0101\n"
    assert "is not a date" in attempt(claimed={"item": "north"}, **fields)[0].detail


def test_an_item_whose_for_each_is_gone_runs_nothing(attempt):
    result, printed = attempt("echo ran", claimed={"item": "north"})
    assert (result.status, result.may_retry, printed) == ("error", False, "")


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("web-off", "The server web-off is inactive."),
        ("web-other", "The project team is not granted the server web-other."),
        ("web-gone", "web-gone is no longer one of the task's SSH servers."),
        ("db", "db is no longer one of the task's SSH servers."),
    ],
)
def test_an_item_never_runs_elsewhere_than_on_its_server(attempt, sshd, item, message):
    project = Project.objects.create(name="team", worker_host=True)
    Server.objects.create(**sshd.definition("web-other"))
    for fields in (sshd.definition("web-off", active=False), sshd.definition("db")):
        project.servers.add(Server.objects.create(**fields))
    result, printed = attempt(
        "echo ran", project=project, for_each={"servers": "web-*"}, claimed={"item": item}
    )
    assert (result.status, result.detail[: len(message)], printed) == ("error", message, "")
