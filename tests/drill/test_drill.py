import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.parts import ON_POSTGRESQL

ACTIONS = {"hold", "release", "skip", "set_ok", "rerun-downstream", "resume", "stop", "approve"}


def drill(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "tests.drill", "--lease", "6", *arguments],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("{"), done.stderr
    return done.returncode, json.loads(done.stdout)


@pytest.mark.database
def test_a_short_drill_holds(request):
    if ON_POSTGRESQL:
        request.getfixturevalue("postgresql")
    database = "postgresql" if ON_POSTGRESQL else "sqlite"
    code, findings = drill(
        "--database", database, "--seconds", "16", "--tasks", "4", "--nights", "4"
    )
    assert (code, findings["examples"]) == (0, {})
    assert findings["outcomes of due times"]["ok"] > 0
    assert sum(findings["faults"].values()) == 10
    assert findings["requests of the operator"].keys() >= ACTIONS


@pytest.mark.parametrize(
    "violations",
    [
        {"at-most-once": ["started twice"], "skip-records": ["unaccounted for"]},
        {"adoption": ["lost with its worker"], "day": ["wrongly done on Day"]},
        {
            "output": ["output with a gap or a repeat"],
            "pools": ["pool overdrawn"],
            "overlap": ["ran beside itself"],
            "holds": ["started while held"],
            "approval": ["started unapproved"],
            "inputs": ["started on stale input"],
        },
        {
            "waits": ["started before its waits", "started before its file"],
            "record": ["wrongly done in the record"],
        },
    ],
    ids="+".join,
)
def test_the_drill_fails_when_guards_are_taken_out(violations):
    """Guards share a run to save time, and each has violations of its own."""
    arguments = ["--seconds", "5", "--tasks", "0", "--nights", "1", "--workers", "1"]
    code, findings = drill(*arguments, "--faults", "1", "--without", *violations)
    expected = {name for names in violations.values() for name in names}
    assert (code, expected - findings["violations"].keys()) == (1, set())
