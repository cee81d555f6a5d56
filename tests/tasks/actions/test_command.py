import pytest

from dueline import Failure, Outcome
from tasks.actions.command import MAX_TEXT_BYTES, CommandAction


def run(context, **data):
    form = CommandAction.form(data)
    assert form.errors == {}
    return CommandAction().run(form.cleaned_data, context)


def test_a_bare_value_is_the_command():
    assert next(iter(CommandAction.form.base_fields)) == "command"


@pytest.mark.parametrize(("code", "status"), [(0, "ok"), (24, "warning"), (2, "error")])
def test_the_exit_code_decides(host_context, code, status):
    outcome = run(host_context, command=f"exit {code}", warning_codes="1, 24")
    assert (outcome.status, outcome.exit_code) == (status, code)


def test_the_shell_the_directory_and_standard_input_are_the_tasks(host_context):
    settings = {"shell": "bash -o pipefail", "directory": "/usr", "stdin": " a\r\nb\r\n"}
    outcome = run(host_context, command="pwd\r\ncat\r\n(exit 6) | true", **settings)
    assert outcome == Outcome("error", "Exit code 6.", 6)
    assert host_context.output.text() == "/usr\n a\nb\n"


def test_arguments_are_the_parameters_in_order(host_context):
    host_context.parameters = {"z": "a b; `id`", "empty": "", "n": 3}
    host_context.environment = {"DUELINE_TASK": "t", "empty": "", "n": "3", "z": "a b; `id`"}
    run(host_context, command="printf '[%s]' \"$DUELINE_TASK\"\n", arguments=True)
    assert host_context.output.text() == "[t][a b; `id`][][3]"


def test_a_secret_is_never_an_argument(host_context):
    host_context.parameters = host_context.environment = {"password": "hunter2"}
    host_context.secret_names = frozenset(["password"])
    with pytest.raises(Failure, match="password is secret"):
        run(host_context, command="echo", arguments=True)


def test_the_workers_secrets_are_not_in_the_environment(host_context):
    run(host_context, command="env")
    assert "PATH=" in host_context.output.text()
    assert "DUELINE_ENCRYPTION_KEY" not in host_context.output.text()


def test_the_longest_command_runs(host_context):
    assert run(host_context, command=": " + "x" * (MAX_TEXT_BYTES - 2)).status == "ok"


@pytest.mark.parametrize("codes", [[24, 1], ["1", "24"], "24,1", "1 24"])
def test_warning_codes_are_a_list_or_text(codes):
    form = CommandAction.form({"command": "true", "warning_codes": codes})
    assert form.is_valid()
    assert form.cleaned_data["warning_codes"] == [1, 24]


@pytest.mark.parametrize(
    "bad",
    [
        {"command": " \n"},
        {"command": ["ls", "-l"]},
        {"command": "a\0"},
        {"command": "é" * MAX_TEXT_BYTES},
        {"warning_codes": "0"},
        {"warning_codes": [256]},
        {"warning_codes": "1-3"},
        {"shell": "'bash"},
    ],
)
def test_bad_settings_are_refused_at_their_field(bad):
    assert list(CommandAction.form({"command": "true"} | bad).errors) == list(bad)
