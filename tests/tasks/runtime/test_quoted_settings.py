"""A result whose detail quotes one of the task's settings also has its wording without it."""

import pytest

from dueline import Action, Command, Condition, Failure, Outcome
from servers.models import Server
from tasks import plugins
from tasks.actions.maintains import catalog
from tasks.details.old_text import without_settings
from tasks.engine import controls
from tasks.models import Project
from tasks.runtime.reporter import MAX_DETAIL
from tasks.worker.writer import Writer
from tests.support.factories import make_task
from tests.support.parts import ON_POSTGRESQL


@pytest.fixture
def result_of(engine, monkeypatch):
    results, end = [], Writer.end

    def note(writer, run, result):
        results.append(result)
        end(writer, run, result)

    monkeypatch.setattr(Writer, "end", note)

    def run(kind, settings, **fields):
        controls.launch(make_task("load", type=kind, config=settings, **fields), "operator")
        engine.run_all()
        return results[-1]

    return run


@pytest.fixture(params=["local", "ssh"])
def server(request, db):
    if request.param == "local":
        return None
    sshd = request.getfixturevalue("sshd")
    return Server.objects.create(**sshd.definition(host_key=sshd.host_key))


def assert_hidden(result, shown):
    assert "hush" in result.detail
    assert "hush" not in result.detail_without_settings
    assert shown in result.detail_without_settings
    assert result.detail_without_settings == without_settings(result.detail)


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"directory": "/no/hush a.b"}, "Cannot enter the directory (hidden)"),
        ({"directory": "~/no/hush"}, "Cannot enter the directory (hidden)"),
        ({"shell": "hush -e"}, "Cannot start (hidden): "),
        pytest.param(
            {"shell": "hush", "command": "a\0b"},
            "Cannot start (hidden): embedded null byte.",
            marks=pytest.mark.skipif(ON_POSTGRESQL, reason="PostgreSQL cannot store a NUL"),
        ),
    ],
)
def test_a_command_that_cannot_start(result_of, server, settings, shown):
    assert_hidden(result_of("command", {"command": "true"} | settings, server=server), shown)


def test_a_directory_whose_start_is_cut_off_is_hidden_too(result_of, server):
    result = result_of("command", {"command": "true", "directory": "/hush" * 190}, server=server)
    assert "hush" in result.detail
    assert "hush" not in result.detail_without_settings


class Relaying(Condition):
    def check(self, settings, context):
        try:
            context.run(Command(["hush"]))
        except Failure as failure:
            if not settings["catch"]:
                raise
            return f"No answer. {failure}"


@pytest.mark.parametrize("catch", [False, True])
def test_a_condition_that_relays_the_message(result_of, server, monkeypatch, catch):
    monkeypatch.setitem(plugins.conditions(), "relaying", Relaying())
    listed = [{"relaying": {"catch": catch}}]
    result = result_of("command", {"command": "true"}, server=server, preconditions=listed)
    assert_hidden(result, "Cannot start (hidden): ")


@pytest.mark.parametrize("code", ["", "raise ValueError('No.')"])
def test_an_unknown_maintain(result_of, maintains, code):
    maintains.write(code, "hush.py")
    assert_hidden(result_of("maintain", {"name": "hush"}), "no public maintain named (hidden).")


def test_a_maintain_that_its_process_does_not_find(result_of, maintains, tmp_path):
    maintains.write(f"""
        @maintain(public=not os.path.exists("{tmp_path}/seen"))
        def hush(): ...
        open("{tmp_path}/seen", "w").close()
    """)
    assert "hush" in catalog.python_names()
    assert_hidden(result_of("maintain", {"name": "hush"}), "no public maintain named (hidden).")


def test_a_maintain_that_an_application_does_not_have(result_of, application):
    shop = application.server
    server = Server.objects.create(name=shop.name, type="app", url=shop.url, token=shop.token)
    result = result_of("maintain", {"name": "hush"}, server=server)
    assert_hidden(result, "status 422: it has no public maintain named (hidden).")


def test_a_maintain_that_is_defined_twice(result_of, maintains):
    for file in ("one.py", "two.py"):
        maintains.write("@maintain(public=True)\ndef hush(): ...", file)
    assert_hidden(result_of("maintain", {"name": "hush"}), "The maintain (hidden) is defined in")


def test_a_maintain_that_is_not_granted(result_of):
    result = result_of("maintain", {"name": "hush"}, project=Project.objects.create(name="team"))
    assert_hidden(result, "The project team is not granted the maintain (hidden).")


def test_a_redirect(result_of, web):
    web.location = "/hush"
    assert_hidden(result_of("http", {"url": f"{web.url}/302"}), "It redirects to (hidden)")


def test_a_detail_that_quotes_no_setting_has_no_second_wording(result_of):
    result = result_of("command", {"command": "exit 3"})
    assert (result.detail, result.detail_without_settings) == ("Exit code 3.", None)


def test_the_second_wording_is_cleaned_masked_and_cut(result_of, monkeypatch):
    class Wordy(Action):
        def run(self, settings, context):
            return Outcome("error", context.quoting("\0 hunter2 ", "hush", " x" * MAX_DETAIL))

    monkeypatch.setitem(plugins.actions(), "wordy", Wordy())
    parameters = [{"name": "token", "type": "secret", "secret": "hunter2"}]
    shown = result_of("wordy", {}, parameters=parameters).detail_without_settings
    assert shown.startswith("\ufffd ******** (hidden) x")
    assert len(shown) == MAX_DETAIL
