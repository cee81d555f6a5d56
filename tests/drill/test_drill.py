import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.parts import ON_POSTGRESQL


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
    code, findings = drill("--database", database, "--seconds", "20")
    assert (code, findings["examples"]) == (0, {})
    assert findings["outcomes of due times"]["ok"] > 0
    assert sum(findings["faults"].values()) == 10


@pytest.mark.parametrize(
    ("guard", "violation"),
    [
        ("at-most-once", "started twice"),
        pytest.param("adoption", "lost with its worker", marks=pytest.mark.thorough),
        ("skip-records", "unaccounted for"),
    ],
)
def test_the_drill_fails_when_a_guard_is_taken_out(guard, violation):
    arguments = ["--seconds", "5", "--tasks", "1", "--faults", "1", "--workers", "1"]
    code, findings = drill("--without", guard, *arguments)
    assert (code, findings["violations"][violation] > 0) == (1, True)
