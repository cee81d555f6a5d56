import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.parts import wait_for


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    target = tmp_path_factory.mktemp("packages")
    options = ["--offline", "--no-cache", "--no-build-isolation", "--python", sys.executable]
    package = Path(__file__).with_name("greeter")
    install = [sys.executable, "-m", "uv", "pip", "install", *options, "--target", target, package]
    subprocess.run(install, check=True)
    return str(target)


def test_an_outside_package_is_validated_and_run_like_the_built_in_types(site, installed):
    site.environment["PYTHONPATH"] = installed
    bad = {"name": "bad", "greet": {"whom": "x", "times": 0}}
    bad["postconditions"] = [{"lines_at_most": "few"}]
    file = site.folder / "bad.yaml"
    file.write_text(yaml.safe_dump({"version": 1, "tasks": [bad]}))
    refusal = site.command("apply", file, exit_code=1).stderr
    assert "greater than or equal to 1" in refusal
    assert "Enter a whole number" in refusal

    now = {"schedules": [{"every": "1d"}]}
    limit = {"postconditions": [{"lines_at_most": 2}], **now}
    site.apply(
        {"name": "once", "greet": "world", **limit},
        {"name": "thrice", "greet": {"whom": "all", "times": 3}, **limit},
        {
            "name": "double",
            "maintain": "double",
            "parameters": [{"name": "number", "value": 21}],
            **now,
        },
    )
    site.worker()
    wait_for(lambda: sum(bool(row["finished_at"]) for row in site.history()) == 3, 180)
    double, once, thrice = sorted(site.history(), key=lambda row: row["task"])
    assert (once["status"], once["result"]) == ("ok", "greeted")
    assert site.log(once["id"]) == "Hello, world\n"
    assert (thrice["status"], thrice["detail"]) == ("error", "It printed 3 lines.")
    assert (double["status"], double["result"]) == ("ok", "42")
