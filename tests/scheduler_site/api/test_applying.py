import pytest
from auditlog.models import LogEntry

from scheduler_site.definitions.apply import export_document
from tasks.models import Project, Property, Revision, Task
from tests.support.api import Caller, make_member
from tests.support.definitions import apply, save

TICK = b"tasks:\n  - name: tick\n    command: date\n"


def layers(*texts, **more):
    files = [[{"name": f"{number}.yaml", "text": text}] for number, text in enumerate(texts)]
    return {"layers": files, **more}


def test_a_file_is_checked_applied_and_pruned(api):
    checked = api("POST apply?check=true", TICK)
    assert checked["changed"]
    assert checked["text"] == "+ task tick\n1 to create, 0 unchanged. Nothing was saved."
    assert not Task.objects.exists()

    (change,) = api("POST apply", TICK)["changes"]
    assert (change["action"], change["kind"], change["name"]) == ("create", "task", "tick")
    assert Revision.objects.get().author == api.user.username
    assert not api("POST apply?check=true", TICK)["changed"]

    api("POST apply?prune=true", {"tasks": [{"name": "tock", "command": "date"}]})
    assert Task.objects.get().name == "tock"


def test_layers_are_merged_and_a_problem_names_its_file_and_line(api):
    body = layers(TICK.decode(), "tasks:\n- name: tick\n  retrys: 2")
    assert api.faulty_fields("POST apply", body) == ["1.yaml:3: tasks[0].retrys"]

    api("POST apply", layers(TICK.decode(), "tasks: [{name: tick, retries: 2}]"))

    assert Task.objects.get().retries == 2


@pytest.mark.parametrize(
    ("query", "body", "field"),
    [
        ("?dry-run=true", TICK, "dry-run"),
        ("?dry_run", TICK, "dry_run"),
        ("", layers(TICK.decode(), dry_run=True), "dry_run"),
        ("", {"tasks": [], "dry_run": True}, "<request>:1: dry_run"),
        ("", {"layers": []}, "layers"),
        ("", {"layers": [["/srv/tasks.yaml"]]}, "layers[0][0]"),
        ("", b"", "<request>"),
        ("", b"[" * 5000, "<request>:1"),
        ("", b"tasks:\n- name: caf\xe9", "<request>:2"),
    ],
)
def test_a_request_that_is_not_understood_saves_nothing(api, query, body, field):
    assert api.faulty_fields(f"POST apply{query}", body) == [field]
    assert not Task.objects.exists()


def test_a_character_that_is_not_valid_is_refused_wherever_it_stands(api):
    api("POST apply", layers("tasks: [\ud800]"), 422)
    api("POST apply", {"layers": [[{"name": "\ud800", "text": "["}]]}, 422)
    api("POST apply", layers("properties: [{key: k, value: {env: A}}]", env={"A": "\0"}), 422)


def test_env_is_the_callers_and_never_the_servers(api, monkeypatch):
    monkeypatch.setenv("PASSWORD", "the server's")
    text = "properties: [{key: password, value: {env: PASSWORD}}]"
    assert "No value of “PASSWORD” was sent" in api("POST apply", layers(text), 422)["detail"]

    answer = api.send("POST apply", layers(text, env={"PASSWORD": "hunter2"}))

    assert Property.objects.values_list("value", "secret").get() == ("hunter2", True)
    assert "hunter2" not in answer.text + str(list(LogEntry.objects.values()))
    server = {"type": "ftp", "host": "a.test", "password": {"env": "PASSWORD"}}
    assert api.faulty_fields("PUT servers/drop", server) == ["password"]


def test_it_acts_with_the_callers_rights_and_all_or_nothing(db):
    Project.objects.create(name="hr", worker_host=True)
    save({"name": "payroll", "project": "hr", "command": "date"})
    editor = Caller(make_member("editor", "default"))

    denied = editor("POST apply", layers(TICK.decode(), "\npools: [{name: db, size: 1}]"), 403)
    assert denied["detail"] == "1.yaml:2: pools[0]: “db”: Only an administrator may do this."
    assert not Task.objects.filter(name="tick").exists()

    editor("POST apply?prune=true", TICK)
    assert set(Task.objects.values_list("name", flat=True)) == {"payroll", "tick"}
    Caller(make_member("viewer", "default"))("POST apply?check=true", TICK, 403)


@pytest.fixture
def ci(db):
    """An editor of `books`, beside the project `hr`, whose task needs one of theirs."""
    login = {"type": "ssh", "host": "a.test", "user": "batch", "password": "hunter2"}
    hook = {"type": "notify", "when": ["error"], "url": "json://hooks.test/hunter2"}
    grants = {"servers": ["books"], "properties": ["books.*"], "maintains": ["books"]}
    apply(
        {"name": "post", "project": "books", "command": "date", "server": "books"},
        {"name": "old", "project": "books", "command": "date", "server": "books"},
        {"name": "payroll", "project": "hr", "group": {"members": ["post"]}, "waits_for": ["old"]},
        calendars=[{"name": "books", "dates": ["2027-01-06"]}],
        pools=[{"name": "books", "size": 2}],
        servers=[{"name": name, **login} for name in ("books", "hr")],
        properties=[
            {"key": "books.pin", "value": "hunter2", "secret": True},
            *({"key": f"{name}.branch", "value": "north"} for name in ("books", "hr")),
        ],
        maintains=[{"name": name, "sql": "SELECT 1"} for name in ("books", "hr")],
        projects=[{"name": "books", "reports": [hook], **grants}, {"name": "hr"}],
    )
    return Caller(make_member("editor", "books"))


def exported(project):
    """Each entry is named after its project, or has it."""
    lists = {key: value for key, value in export_document().items() if key != "version"}
    return {
        key: [it for it in entries if project in it.get("project", it.get("key", it.get("name")))]
        for key, entries in lists.items()
    }


def test_a_projects_token_applies_its_own_export(ci):
    document = exported("books")
    assert ci("POST apply?check=true&prune=true", document)["unchanged"] == 9

    document["tasks"][0]["retries"] = 2
    assert [each["name"] for each in ci("POST apply", document)["changes"]] == ["old"]


def test_no_entry_is_changed_or_guessed_without_an_administrator(ci):
    own, hidden = exported("books"), exported("hr")
    hook = own["projects"][0]["reports"][0] | {"url": "json://hooks.test/hunter2"}
    tried = [
        *((key, entry) for key in hidden.keys() - {"tasks"} for entry in hidden[key]),
        ("pools", {"name": "books", "size": 3}),
        ("servers", own["servers"][0] | {"password": "hunter2"}),
        ("servers", own["servers"][0] | {"via": "missing"}),
        ("properties", {"key": "books.pin", "value": "hunter2"}),
        ("projects", own["projects"][0] | {"reports": [hook]}),
        ("projects", own["projects"][0] | {"members": [{"user": "nobody", "role": "x"}]}),
        ("projects", {"name": "missing"}),
    ]

    for key, entry in tried:
        denied = ci("POST apply?check=true", {key: [entry]}, 403)["detail"]
        assert denied.endswith("”: Only an administrator may do this."), entry


def test_pruning_and_checking_name_nothing_of_a_hidden_project(ci):
    own = {"name": "new", "command": "date", "server": "books"}

    def refusal(key, name):
        task = own | {key: name if key == "project" else [name]}
        return ci("POST apply?check=true", {"tasks": [task]}, 422)["detail"].replace(name, "")

    for key, hidden in [("project", "hr"), ("waits_for", "payroll"), ("dependencies", "payroll")]:
        assert refusal(key, hidden) == refusal(key, "missing")
    taken = ci("POST apply?check=true", {"tasks": [own | {"name": "payroll"}]}, 422)
    assert [each["message"] for each in taken["errors"]] == ["Another task has this name."]

    answer = ci.send("POST apply?prune=true", {"tasks": [own]}).text

    assert "payroll" not in answer
    assert "stay blocked without it: 1 hidden task" in answer
    assert set(Task.objects.values_list("name", flat=True)) == {"new", "payroll"}
