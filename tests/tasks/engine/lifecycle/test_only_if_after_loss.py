"""`only_if` when a `repeatable` attempt is lost, and has itself removed what was checked for."""

import pytest

from tasks.engine import controls
from tasks.runtime.results import AttemptInputs
from tests.support.factories import make_task

ITS_OWN_REPORT = AttemptInputs(1, "", None, "", {}, {})


@pytest.mark.parametrize(("inputs", "ending"), [(None, "lost"), (ITS_OWN_REPORT, "ok")])
def test_it_is_never_not_needed(night, engine, tmp_path, inputs, ending):
    only_if = [{"file_exists": {"path": str(tmp_path / "taken")}}]
    controls.launch(make_task("load", only_if=only_if, repeatable=True), "operator")
    engine.finish(*engine.claim(), "lost", phase="execute", inputs=inputs)
    engine.run_all()
    assert (night.ending("load"), night.last("load").admitted) == (ending, False)
