import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from scheduler_site.cli import Program


def printed(capsys, *arguments):
    Program(["dueline", *arguments]).execute()
    return capsys.readouterr().out


def test_the_version_is_duelines(capsys):
    assert printed(capsys, "--version") == f"{version('dueline')}\n"


def test_help_says_what_each_of_duelines_commands_does(capsys):
    rows = [line.split(maxsplit=1) for line in printed(capsys).splitlines() if line[:1] == " "]
    described = dict(rows)
    assert described["log"] == "Print an execution's output."
    assert "makemigrations" not in described


@pytest.mark.parametrize("arguments", [["skip-next"], ["run"], ["history", "--limit", "few"]])
def test_a_usage_error_exits_with_2(capsys, arguments):
    with pytest.raises(SystemExit) as caught:
        printed(capsys, *arguments)
    assert caught.value.code == 2
    assert capsys.readouterr().err


def test_manage_py_is_the_same_program_and_reads_the_homes_settings(tmp_path):
    (tmp_path / "dueline.env").write_text("DUELINE_TIME_ZONE=Asia/Tokyo\n")
    command = [sys.executable, "manage.py", "next", "@daily", "--after", "2027-01-01", "--count=1"]
    printed = subprocess.check_output(
        command, cwd=Path(__file__).parents[2], env={"DUELINE_HOME": str(tmp_path)}, text=True
    )
    assert printed == "2027-01-02T00:00:00+09:00\n"


def test_it_prints_utf_8_in_any_locale(tmp_path):
    command = [sys.executable, "-m", "scheduler_site", "import_calendar", "x", "-", "--dry-run"]
    environment = {"DUELINE_HOME": str(tmp_path), "PYTHONIOENCODING": "ascii"}
    row = "2027-03-19\tSan José\n".encode()
    assert subprocess.check_output(command, input=row, env=environment) == row
