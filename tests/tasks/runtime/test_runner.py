import pytest

from dueline import Action, Outcome
from servers.models import Server
from tasks import output, plugins
from tasks.engine import controls
from tasks.models import Execution, OutputChunk, Project, Property
from tasks.runtime.capture import Capture
from tasks.runtime.chunks import CHUNK_BYTES, KEPT_BYTES
from tests.support.clock import at
from tests.support.factories import make_task


@pytest.fixture
def run(engine):
    def run(command, due_at=None, **fields):
        execution = controls.launch(make_task("task", command, **fields), "operator", due_at=due_at)
        engine.run_all()
        return Execution.objects.get(pk=execution.pk)

    return run


def secret(text):
    return {"name": "token", "type": "secret", "secret": text}


def test_the_streams_are_told_apart(run):
    execution = run("echo out; sleep 0.2; echo err >&2; exit 3")
    assert (execution.status, execution.exit_code, execution.phase) == ("error", 3, "execute")
    pieces = output.read(execution).pieces
    assert sorted((p.stream, p.text) for p in pieces) == [("stderr", "err\n"), ("stdout", "out\n")]


def test_any_byte_is_stored_and_characters_survive_across_reads(run):
    execution = run(r"yes € | head -n 100000 | tr -d '\n'; printf '\377\376\000'")
    assert (execution.status, output.text(execution)) == ("ok", "€" * 100_000 + "\ufffd" * 3)


def test_the_first_and_last_five_megabytes_are_kept(run):
    execution = run("echo first; head -c 30000000 /dev/zero | tr '\\0' x; echo last; exit 3")
    text = output.text(execution)
    assert (execution.exit_code, execution.output_bytes) == (3, 30_000_011)
    assert (text[:7], text[-6:], text.count("bytes were not kept")) == ("first\nx", "xlast\n", 1)
    assert 2 * KEPT_BYTES <= len(text) <= 2 * KEPT_BYTES + 4 * CHUNK_BYTES
    assert len(output.tail(execution, 1000).text) <= 3 * CHUNK_BYTES


def test_a_flood_that_nobody_stores_takes_bounded_memory():
    capture = Capture(1, 1, [], stored=True, read_back=False)
    for _ in range(50):
        capture.write(b"y" * 1_000_000)
    assert sum(len(chunk.text) for chunk in capture.take(10**9)) < 2 * KEPT_BYTES + 4 * CHUNK_BYTES


def test_pages_of_output_join_up(run):
    execution, position, text = run("seq 100000"), 0, ""
    while (page := output.read(execution, after=position, limit=100_000)).pieces:
        position, text = page.position, text + page.text
    assert text.split() == [str(number) for number in range(1, 100_001)]


def test_a_timeout_ends_the_attempt(run):
    assert run("sleep 300", timeout=1).status == "timeout"


def test_each_attempt_keeps_its_own_output(run, tmp_path):
    execution = run(
        f"echo x >> {tmp_path}/n; wc -l < {tmp_path}/n; false", retries=1, retry_delay=0
    )
    assert [output.text(execution, attempt).strip() for attempt in (1, 2)] == ["1", "2"]


def test_status_only_stores_no_output_but_conditions_still_see_it(run):
    execution = run(
        "echo FATAL", log="status", postconditions=[{"output_lacks": {"text": "FATAL"}}]
    )
    assert (execution.status, execution.phase) == ("error", "postcondition")
    assert not OutputChunk.objects.exists()


def test_an_unmet_precondition_skips_without_running(run, tmp_path):
    absent = [{"file_exists": {"path": str(tmp_path / "absent")}}]
    execution = run(f"touch {tmp_path}/ran", preconditions=absent)
    assert (execution.reason, execution.phase) == ("condition", "precondition")
    assert not (tmp_path / "ran").exists()


def test_a_command_gets_its_due_time_in_the_tasks_zone_and_none_of_the_workers_secrets(run):
    execution = run(
        'echo "$DUELINE_TASK $DUELINE_DUE_AT $DUELINE_DUE_DATE $day [$DUELINE_ENCRYPTION_KEY]"',
        due_at=at("2027-02-28 23:30"),
        time_zone="Europe/Madrid",
        parameters=[{"name": "day", "type": "date", "value": "due-1d"}],
    )
    assert output.text(execution) == "task 2027-03-01T00:30:00+01:00 2027-03-01 2027-02-28 []\n"


def test_a_secret_is_masked_even_when_printed_in_pieces(run):
    execution = run('printf hun; sleep 0.2; echo ter2 "$token"', parameters=[secret("hunter2")])
    assert output.text(execution) == "******** ********\n"
    assert execution.parameters == {"token": "********"}


def test_an_empty_secret_masks_nothing(run):
    assert output.text(run("echo plain", parameters=[secret("")])) == "plain\n"


def test_the_environment_overrides_a_property(run, monkeypatch):
    Property.objects.create(key="db.host", value="stored")
    Property.objects.create(key="db.password", value="hunter2", secret=True)
    monkeypatch.setenv("DUELINE_PROPERTY_DB_HOST", "from the environment")
    parameters = [
        {"name": name, "source": "property", "value": f"db.{name}"} for name in ("host", "password")
    ]
    execution = run('echo "$host $password"', parameters=parameters)
    assert output.text(execution) == "from the environment ********\n"


def test_a_property_is_never_a_django_setting(run):
    execution = run("true", parameters=[{"name": "a", "source": "property", "value": "SECRET_KEY"}])
    assert (execution.status, execution.detail) == (
        "error",
        "The property SECRET_KEY is not defined.",
    )


def test_an_inactive_server_is_not_contacted(run):
    execution = run("true", server=Server.objects.create(name="db1", active=False))
    assert (execution.status, execution.detail) == ("error", "The server db1 is inactive.")


def test_a_withdrawn_grant_stops_the_task(run):
    execution = run("true", project=Project.objects.create(name="guests"))
    assert execution.detail == "The project guests is not granted the worker's own host."


def test_a_type_that_is_not_installed_fails_only_its_execution(run):
    assert "not installed" in run("", type="vanished").detail


def test_a_retry_does_not_swap_an_inherited_secret_for_the_default(run):
    variable = {"name": "token", "type": "integer", "source": "variable", "value": "1"}
    child = make_task("child", parameters=[variable], retries=1, retry_delay=0)
    run("true", parameters=[secret("hunter2")], blocking=[child])
    assert (
        child.executions.get().detail
        == "The parameter token: Its secret value does not fit its type."
    )


@pytest.mark.parametrize(
    ("condition", "detail"),
    [
        ({"output_lacks": {"text": "ERROR"}}, "The output contains “ERROR”."),
        ({"output_contains": {"text": "ERROR"}}, ""),
        (
            {"is_json": {}},
            "The output is too long to be kept whole, so it cannot be checked as JSON.",
        ),
    ],
)
def test_a_condition_does_not_overlook_output_that_is_not_kept(run, condition, detail):
    blanks = f"head -c {KEPT_BYTES + 400_000} /dev/zero | tr '\\0' ' '"
    execution = run(f"echo [; {blanks}; echo ERROR; {blanks}; echo ]", postconditions=[condition])
    assert "ERROR" not in output.text(execution)
    assert (execution.status, execution.detail) == ("error" if detail else "ok", detail)


def test_a_text_is_found_across_pieces_and_under_a_mask_but_not_across_streams():
    capture = Capture(1, 1, ["RRO"], stored=False, read_back=False)
    capture.watch_for(["ERROR", "ORA-"])
    for piece, stream in [("ER", "stdout"), ("A-", "stderr"), ("R", "stdout"), ("OR", "stdout")]:
        capture.write(piece, stream)
    capture.write("A-", "stderr")
    assert (capture.has_seen("ERROR"), capture.has_seen("ORA-")) == (True, False)


@pytest.fixture
def plug_in(run, monkeypatch):
    def run_one_that_returns(outcome):
        class Returning(Action):
            def run(self, settings, context):
                return outcome

        monkeypatch.setitem(plugins.actions(), "plug_in", Returning())
        return run("", type="plug_in", retries=1, retry_delay=0)

    return run_one_that_returns


@pytest.mark.parametrize("status", ["failed", "running", None])
def test_a_plug_ins_unknown_status_is_an_error_that_is_retried(plug_in, status):
    execution = plug_in(Outcome(status, "No rows."))
    assert (execution.status, execution.attempt) == ("error", 2)
    assert f"{status!r}, which is none of ok, warning and error. No rows." in execution.detail


def test_a_success_whose_result_is_too_long_does_not_run_again(plug_in, monkeypatch):
    monkeypatch.setattr("tasks.runtime.reporter.MAX_RESULT", 3)
    execution = plug_in(Outcome(result="four"))
    assert (execution.status, execution.attempt) == ("error", 1)
