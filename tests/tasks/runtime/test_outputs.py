"""Setting outputs, and reading those of other tasks."""

from datetime import date

import pytest

from dueline import Action, Outcome
from tasks import output, plugins
from tasks.engine import controls
from tasks.models import Project
from tests.support.factories import make_task

ROWS = {"name": "rows", "type": "integer", "source": "output", "value": "extract.rows"}
TOKEN = {"name": "token", "type": "secret", "secret": "aHVudGVyMg=="}


def writing(text):
    return f"printf '{text}' >> \"$DUELINE_OUTPUT\""


def test_lines_become_outputs(attempt):
    lines = r"rows=412\r\n\n  \nnone=\nfiles=\nfiles=a=b.csv\nfiles= é.csv"
    result, _ = attempt(writing(lines), outputs=["rows", "none", "files"])
    assert result.status == "ok"
    assert result.outputs == {"rows": "412", "none": "", "files": "a=b.csv\n é.csv"}


def test_a_task_that_declares_none_gets_no_file(attempt):
    result, printed = attempt('echo "${DUELINE_OUTPUT-none}"')
    assert (result.outputs, printed) == (None, "none\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("true", "It did not set the output rows."),
        (writing(r"rows=1\n412\n"), "Line 2 of $DUELINE_OUTPUT is not name=value."),
        (writing("row=1"), "It set the output row, but declares only: rows."),
        (writing(r"rows=\377"), "The output rows holds a NUL, or is not UTF-8."),
        (writing(r"rows=\000"), "The output rows holds a NUL, or is not UTF-8."),
        ('echo "rows=x${token}x" > "$DUELINE_OUTPUT"', "The output rows holds a secret."),
        ('echo "$token" > "$DUELINE_OUTPUT"', "Line 1 of $DUELINE_OUTPUT is not name=value."),
        ('printf rows=%01000001d 1 > "$DUELINE_OUTPUT"', "Its outputs are larger than 1 MB"),
        ('yes rows= | head -n 900000 > "$DUELINE_OUTPUT"', "Its outputs are larger than 1 MB"),
        ('rm "$DUELINE_OUTPUT"', "$DUELINE_OUTPUT could not be read: No such file"),
        ('rm "$DUELINE_OUTPUT"; mkfifo "$DUELINE_OUTPUT"', "It did not set the output rows."),
    ],
)
def test_a_success_with_faulty_outputs_is_an_error_that_is_not_retried(attempt, command, message):
    result, _ = attempt(command, outputs=["rows"], parameters=[TOKEN])
    assert (result.status, result.phase, result.may_retry) == ("error", "execute", False)
    assert result.detail.startswith(message)
    assert result.outputs is None


def test_a_warning_keeps_its_outputs_and_a_failure_does_not(attempt):
    def ending(code):
        config = {"command": f"{writing('rows=1')}; exit {code}", "warning_codes": [1]}
        result, _ = attempt(config=config, outputs=["rows"])
        return result.status, result.outputs, result.may_retry

    assert ending(1) == ("warning", {"rows": "1"}, True)
    assert ending(2) == ("error", None, True)


def test_ten_thousand_file_names_fit(attempt):
    result, _ = attempt("seq -f 'files=/in/%090g' 10000 > $DUELINE_OUTPUT", outputs=["files"])
    assert len(result.outputs["files"].split("\n")) == 10_000


def test_a_plug_in_sets_outputs(attempt, monkeypatch):
    class Listing(Action):
        def run(self, settings, context):
            context.set_output("files", ["a", "b"])
            context.set_output("files", "c")
            context.set_output("day", context.business_date)
            return Outcome()

    monkeypatch.setitem(plugins.actions(), "listing", Listing())
    result, _ = attempt(type="listing", outputs=["files", "day"])
    assert result.outputs == {"files": "a\nb\nc", "day": "2027-01-04"}
    result, _ = attempt(type="listing")
    assert (result.status, result.outputs) == ("ok", None)


def test_maintains_set_outputs(attempt, maintains):
    maintains.write("""
        @maintain(public=True)
        def count(context: Context, size: int = 1):
            context.set_output("rows", "x" * size)
            context.set_output("day", context.business_date)
    """)
    fields = {"type": "maintain", "config": {"name": "count"}, "outputs": ["rows", "day"]}
    result, _ = attempt(claimed={"business_date": date(2026, 12, 31)}, **fields)
    assert result.outputs == {"rows": "x", "day": "2026-12-31"}
    result, _ = attempt(parameters=[{"name": "size", "value": "2000000"}], **fields)
    assert (result.detail[:32], result.may_retry) == ("Its outputs are larger than 1 MB", False)

    fields["config"] = {"name": "query"}
    maintains.sql("""SELECT '=a' AS "rows", 1 AS "day" UNION ALL SELECT 'b', 2""")
    assert attempt(**fields)[0].outputs == {"rows": "=a\nb", "day": "1\n2"}
    maintains.sql("""SELECT 1 AS "rows", 1 AS "day" WHERE 1 = 0""")
    assert attempt(**fields)[0].outputs == {"rows": "", "day": ""}


def test_work_that_is_carried_over_needs_no_outputs(attempt):
    carried = {"resume_plan": {"own": "ok", "note": "Done before."}}
    result, printed = attempt("echo ran", outputs=["sum"], parameters=[ROWS], claimed=carried)
    assert (result.status, result.detail, printed) == ("ok", "Done before.", "")


def test_a_parameter_reads_an_output(attempt):
    taken = {"taken_outputs": {"extract.rows": " 412"}, "given": {"rows": "1"}}
    result, printed = attempt('echo "$rows"', parameters=[ROWS], claimed=taken)
    assert (printed, result.inputs.parameters) == ("412\n", {"rows": "412"})


def test_a_missing_output_is_named_unless_it_is_of_another_project(attempt):
    make_task("extract")
    result, printed = attempt("echo ran", parameters=[ROWS])
    assert (result.status, result.may_retry, printed) == ("error", False, "")
    assert result.detail == "The parameter rows reads the output extract.rows, which is missing."
    result, _ = attempt(parameters=[ROWS], project=Project.objects.create(name="team"))
    assert "reads the output rows of another task" in result.detail


def test_a_step_gets_an_output_and_work_without_its_output_is_not_repeated(engine):
    load = make_task("load", 'echo "$rows"', parameters=[ROWS])
    extract = make_task("extract", writing("rows=412"), outputs=["rows"], blocking=[load])
    silent = make_task("silent", outputs=["rows"], retries=2, retry_delay=0)
    for task in (extract, silent):
        controls.launch(task, "operator")
    engine.run_all()
    assert output.text(load.executions.get()) == "412\n"
    assert silent.executions.values_list("status", "attempt").get() == ("error", 1)
