"""JIL's syntax, and the command from end to end."""

import random
import re

import pytest
import yaml
from django.core.exceptions import ValidationError

from scheduler_site.definitions.importers.jil import statements
from scheduler_site.definitions.parsing.errors import DefinitionError
from tasks.models import Task
from tests.scheduler_site.definitions.importers.jil.files import (
    CLOSED,
    MAIL,
    NIGHT,
    Import,
    box,
    job,
)
from tests.support.definitions import apply, apply_text, command

pytestmark = pytest.mark.django_db


def test_a_night_comes_over_whole_and_applies_as_printed(tmp_path):
    (tmp_path / "night.jil").write_text(NIGHT)
    (tmp_path / "days.txt").write_text(CLOSED)
    apply(servers=[MAIL])

    printed, notes = command("import_jil", *sorted(tmp_path.iterdir()), "--mail-server", "mail")
    apply_text(printed)

    assert notes.endswith("Jobs: 6 came over whole, 0 in part, 0 not at all.\n")
    assert f"{tmp_path}/night.jil:19: extract: It ran as its owner “batch”" in notes
    assert list(Task.objects.values_list("active", flat=True)) == [False] * 6
    assert yaml.safe_load(printed) == yaml.safe_load(r"""
        version: 1
        imported: true
        calendars: [{name: closed, dates: ["2027-01-06", "2027-12-25"]}]
        servers: [{name: db1, type: ssh, active: false, host: db1.example.com}]
        pools: [{name: ledger, size: 3}]
        tasks:
        - name: night
          description: "The clôture: all of it"
          active: false
          group: {mode: parallel, members: [extract, rates, load]}
          time_zone: Europe/Madrid
          schedules: [{times: ["22:00"], weekdays: "mon,tue,wed,thu,fri"}]
          calendar: closed
          late_after: 90m
          reports:
          - {type: email, when: [error, timeout, lost, late], server: mail, to: [ops@example.com]}
        - name: extract
          active: false
          command: |-
            . "$HOME/.batch"
            exec >"/logs/$AUTO_JOB_NAME.`date +%Y%m%d`.out"
            ./extract.sh "$REGION" 10:30
          server: db1
          parameters:
          - {name: REGION, value: "north, west"}
          - {name: DB_PASSWORD, value: made-up, type: secret}
          - {name: AUTO_JOB_NAME, value: extract}
          warning_codes: [1, 2]
          timeout: none
          retries: 2
          uses: {ledger: 2}
        - name: rates
          active: false
          command: "true"
          server: db1
          waits_for: [{file: /in/rates_*.csv, server: db1, settle: 30s}]
          wait_until: 120m
        - name: load
          active: false
          command: ./load.sh
          server: db1
          waits_for: [extract, rates]
          timeout: 45m
          tags: [books]
        - name: tidy
          active: false
          command: ./tidy.sh
          waits_for: [{task: night, ends: any}]
          start_when_ready: true
          locks: [poll or tidy]
          timeout: none
        - name: poll
          active: false
          command: ./poll.sh
          server: db1
          schedules: [{cron: "0,30 * * * *"}]
          locks: [poll or tidy]
          timeout: none
    """)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("command: cp /in/* /out/*/", "cp /in/* /out/*/"),
        ("command: ls /*.txt /*/logs /*x", "ls /*.txt /*/logs /*x"),
        ("command: rm x /* old */", "rm x"),
        ("command: rm x /* two\n lines */", "rm x"),
        ("/* a */ /* b\ninsert_job: no\n*/command: rm x", "rm x"),
        ('command: echo "/* machine: x */" done: ok # kept', None),
        ("command: echo 'owner: x' it's", None),
        ('COMMAND : "echo \\"a\\" 1\\:2"', 'echo "a" 1:2'),
        ('command: "a b" "c"', None),
        ("command: echo a \\\n  b", "echo a \\\nb"),
        ("\u00a0command:\u00a0echo\t", "echo"),
    ],
)
def test_a_command_is_kept_apart_from_comments_and_other_attributes(written, meant):
    imported = Import(f"insert_job: a\n{written}\nmachine: m\n")

    assert list(imported.tasks) == ["a"]
    assert imported.tasks["a"]["command"] == (meant or written.removeprefix("command: "))
    assert (imported.tasks["a"]["server"], imported.fates["a"]) == ("m", "whole")


def test_a_whole_job_may_stand_on_one_line():
    task = Import("insert_job: a\\:b job_type: c command: ls -l machine: m n_retrys: 1").tasks[
        "a:b"
    ]

    assert (task["command"], task["server"], task["retries"]) == ("ls -l", "m", 1)


def test_what_a_blob_or_a_description_holds_is_no_attribute():
    blob = "blob_input: <auto_blobt>x\nmachine: other\n</auto_blobt>\n"
    imported = Import(job(machine="m", description='"one\ntwo"') + blob)

    assert imported.tasks["a"]["server"] == "m"
    assert imported.warning().endswith("\none\ntwo")
    assert "1.jil:6: a: blob_input is left out" in imported.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (job() + "/* open\n" + job("b"), "1.jil:4: Nothing closes"),
        (job(command="rm -r /tmp/x /*") + "/* b */\n" + job("b"), "1.jil:2: Nothing closes"),
        ("Dear all,\nhere are the jobs.\n", "1.jil: This has no JIL statement"),
        ("", "1.jil: This has no JIL statement"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_line(text, message):
    with pytest.raises(ValidationError, match=message):
        Import(text)


def test_too_many_attributes_are_refused(monkeypatch):
    monkeypatch.setattr(statements, "MAX_JIL_ATTRIBUTES", 5)

    with pytest.raises(ValidationError, match=r"2\.jil:3: One import may have at most 5"):
        Import(job(), job("b"))


def test_statements_are_played_in_order_across_files():
    first = "delete_job: a\n" + job(n_retrys=1, term_run_time=5) + job("gone") + job("a")
    second = "update_job: a\nn_retrys: 2\nterm_run_time: NULL\ndelete_job: gone\nupdate_job: b\n"
    imported = Import(first, second + "override_job: a\ncommand: other\n")

    assert imported.tasks == {
        "a": {"name": "a", "active": False, "command": "true", "timeout": "none", "retries": 2}
    }
    assert list(imported.fates.values()) == ["whole", "not at all", "not at all"]
    assert "1.jil:10: a: Not imported. “a” is defined already, at 1.jil:2" in imported.notes
    assert "2.jil:6: override_job “a” has no counterpart" in imported.notes


def test_a_calendar_may_follow_the_jobs_and_takes_no_line_of_theirs():
    imported = Import("insert_job: a\ncommand: x\ncalendar: misnamed\nmachine: m\n" + CLOSED)

    assert imported.tasks["a"]["server"] == "m"
    assert imported.warning().count("\n") == 0
    assert "calendar is left out" in imported.warning()
    assert [each["name"] for each in imported.document["calendars"]] == ["closed"]


def test_a_name_that_changes_is_followed_by_its_box_and_its_waiters():
    imported = Import(box() + job("x/y", box_name="box") + job(condition="s(x/y)"))

    assert imported.tasks["box"]["group"]["members"] == imported.tasks["a"]["waits_for"] == ["x-y"]


def test_no_attribute_is_dropped_in_silence():
    """Each line changes the definitions or the notes."""
    lines = NIGHT.splitlines(keepends=True)
    whole = Import(NIGHT, CLOSED, mail_server="mail")
    same_as_unset = re.compile(r"permission:|alarm_if_fail: 1|res_type: R")
    for index, line in enumerate(lines):
        if re.match(r" ?(?!insert)\w+:", line) and not same_as_unset.match(line):
            text = "".join([*lines[:index], "\n", *lines[index + 1 :]])
            without = Import(text, CLOSED, mail_server="mail")
            assert (without.document, without.notes) != (whole.document, whole.notes), line


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 600), marks=pytest.mark.thorough)]
)
def test_a_damaged_file_is_refused_or_applies_and_no_job_falls_to_the_workers_host(seeds):
    pieces = re.findall(r"\w+|\W", NIGHT + CLOSED)
    odd = [
        *"\"'\\`$:(),|&\n\x85\u2028\x1b²",
        "/*",
        "*/",
        "$$",
        "${",
        "9" * 5000,
        "run_calendar: closed",
    ]
    for seed in seeds:
        chance, damaged = random.Random(seed), pieces.copy()
        for _edit in range(chance.randint(1, 25)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.randint(0, 2)] = [chance.choice(chance.choice([pieces, odd]))]
        try:
            imported = Import("".join(damaged), mail_server="mail")
        except DefinitionError:
            raise
        except ValidationError:
            continue
        for name in imported.tasks.keys() & {"extract", "load", "poll"}:
            task = imported.tasks[name]
            is_said = f"{name}: It names no machine" in imported.notes
            assert "server" in task or "group" in task or is_said or "description" in task, seed
