import pytest

from dueline import Condition
from tasks import plugins
from tasks.engine import controls
from tests.support.factories import make_task

MONDAY, SUNDAY = {"day": {"weekdays": ["mon"]}}, {"day": {"weekdays": ["sun"]}}
ROWS = {"name": "rows", "source": "output", "value": "extract.rows"}
HAS_ROWS = {"value": {"name": "rows", "above": "0"}}


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"only_if": [MONDAY]}, ("ok", "")),
        ({"only_if": [MONDAY, SUNDAY], "preconditions": [SUNDAY]}, ("skipped", "only_if")),
        ({"only_if": [SUNDAY], "members": []}, ("skipped", "only_if")),
        ({"only_if": [MONDAY], "preconditions": [SUNDAY]}, ("skipped", "precondition")),
        ({"only_if": [SUNDAY], "claimed": {"is_needed": True}}, ("ok", "")),
        ({"only_if": [{"gone": {}}]}, ("error", "only_if")),
        # Work that is not needed does not fail for lack of its input.
        ({"only_if": [SUNDAY, HAS_ROWS], "parameters": [ROWS]}, ("skipped", "only_if")),
        ({"only_if": [MONDAY, HAS_ROWS], "parameters": [ROWS]}, ("error", "only_if")),
        ({"only_if": [MONDAY], "parameters": [ROWS]}, ("error", "precondition")),
    ],
)
def test_the_phase_says_whether_only_if_was_met(attempt, fields, ending):
    result, printed = attempt("echo ran", **fields)
    assert (result.status, result.phase) == ending
    assert bool(printed) == (result.status == "ok")


def test_a_plug_in_is_not_asked_while_an_output_is_missing(attempt, monkeypatch):
    class HasRows(Condition):
        def check(self, settings, context):
            return None if context.parameters.get("rows") else "No rows."

    monkeypatch.setitem(plugins.conditions(), "has_rows", HasRows())
    result, _ = attempt(only_if=[{"has_rows": {}}], parameters=[ROWS])
    assert (result.status, result.phase, result.may_retry) == ("error", "only_if", False)


def test_a_retry_does_not_ask_again_what_its_first_attempt_changed(engine, tmp_path):
    (file := tmp_path / "in.csv").touch()
    task = make_task(
        "load",
        f"! rm {file}",
        only_if=[{"file_exists": {"path": str(file)}}],
        retries=1,
        retry_delay=0,
    )
    for _ in range(2):
        controls.launch(task, "operator")
        engine.run_all()
    endings = task.executions.order_by("pk").values_list("status", "reason", "attempt")
    assert list(endings) == [("ok", "", 2), ("skipped", "not_needed", 1)]
