"""Commands, machines, options and resources."""

import pytest

from tasks.engine import controls
from tasks.models import Execution, Task
from tests.scheduler_site.definitions.importers.jil.files import Import, at, job

pytestmark = pytest.mark.django_db


def test_a_command_runs_with_its_profile_files_variables_and_exit_codes(engine, tmp_path):
    (tmp_path / "my profile").write_text(f"LOGS={tmp_path}; FROM_PROFILE=p; cd $LOGS\n")
    (tmp_path / "in").write_text("input\n")
    (tmp_path / "a.log").write_text("earlier\n")
    hostile = "it's; $(touch ran) `touch ran`"
    Import(
        job(
            command="""cat; echo $FROM_PROFILE "$B" '<$$G>' "$${G}" >&2; exit 2""",
            profile=tmp_path / "my profile",
            std_in_file="$LOGS/in",
            std_out_file="${LOGS}/$AUTO_JOB_NAME.log",
            std_err_file="${LOGS}/$AUTO_JOB_NAME.log",
            envvars='A=1, B="x, y"',
            max_exit_success=2,
        )
        + job("b", condition="s(a)", std_out_file=f">{tmp_path}/$(touch ran)`id`", command="echo b")
        + f"insert_global: G\nvalue: {hostile}\n"
    ).activate()

    controls.launch(Task.objects.get(name="a"), "operator")
    engine.run_all()

    assert (tmp_path / "a.log").read_text() == f"earlier\ninput\np x, y <{hostile}> {hostile}\n"
    assert (tmp_path / "$(touch ran)`id`").read_text() == "b\n"
    assert not (tmp_path / "ran").exists()
    assert sorted(Execution.objects.values_list("task__name", "status")) == [
        ("a", "warning"),
        ("b", "ok"),
    ]


@pytest.mark.parametrize(
    ("machine", "server", "said"),
    [
        ("localhost, m1,m2", {"name": "m1", "host": "m1"}, "one of several machines"),
        ("$$TARGET", {"name": "$$TARGET"}, "works its machine out"),
        (",", {"name": "-"}, "one of several machines"),
        ("farm", {"name": "farm", "host": "farm"}, "stands for several machines"),
    ],
)
def test_a_machine_that_is_not_one_host_is_never_the_workers(machine, server, said):
    imported = Import(job(machine=machine) + "insert_machine: farm\ntype: v\nmachine: m1\n")

    assert imported.tasks["a"]["server"] == server["name"]
    assert imported.document["servers"][0] == server | {"type": "ssh", "active": False}
    assert said in imported.warning()


@pytest.mark.parametrize(
    "text",
    [
        "insert_job: a\ncommand: x\nmachien: m\n",
        "insert_job: a\nmachine m\ncommand: x\n",
        "insert_job: a\ncommand: rm -r /data\n/old\nmachine: m\n",
        "insert_job: a\nmachine: m\n",
    ],
)
def test_a_job_whose_machine_or_command_is_in_doubt_is_left_out(text):
    assert Import(text).fates == {"a": "not at all"}


def test_owners_that_differ_on_a_machine_are_a_loss():
    shared = job(machine="m", owner="x@h") + job("b", machine="m", owner="y")
    imported = Import(shared + job("c", machine="n", owner="x") + job("d", owner="x"))

    assert imported.fates == {"a": "in part", "b": "in part", "c": "whole", "d": "in part"}


def test_a_watched_path_takes_parameters_for_its_variables():
    watcher = job(job_type="f", command=None, watch_file="$IN/${SUB}/$$DAY.csv", envvars="IN=/in")
    imported = Import(watcher)

    assert imported.tasks["a"]["waits_for"] == [
        {"file": "${IN}/${SUB}/${GLOBAL_DAY}.csv", "settle": "60s"}
    ]
    assert [(each["value"], each.get("source")) for each in imported.tasks["a"]["parameters"]] == [
        ("/in", None),
        ("SUB", "property"),
        ("DAY", "property"),
    ]


@pytest.mark.parametrize(
    ("attributes", "keys", "said"),
    [
        ({"success_codes": "0-2,4"}, {"warning_codes": [1, 2, 4]}, ""),
        ({"success_codes": "3"}, {"warning_codes": [3]}, "0 always succeeds"),
        ({"max_exit_success": 3, "fail_codes": 2}, {"warning_codes": [1, 3]}, "its fail_codes"),
        ({"n_retrys": 0, "term_run_time": 0, "job_load": 0}, {"timeout": "none"}, ""),
        ({"n_retrys": 1, "term_run_time": 5}, {"retries": 1, "timeout": "5m"}, "retried after"),
        ({"n_retrys": "many"}, {}, "n_retrys is left out"),
        ({"max_run_alarm": 5, "condition": "s(b)"}, {"late_after": "5m"}, "counts from when"),
        (at("01:00", must_complete_times="6:00"), {"deadline": "06:00"}, ""),
        (at("01:00", must_complete_times='"+20"'), {"late_after": "20m"}, ""),
        ({"resources": "(r, QUANTITY=ALL) AND (r2)"}, {"uses": {"r": "all", "r2": 1}}, "of “r2”"),
        ({"resources": "(r, QUANTITY=3)"}, {"uses": {"r": "all"}}, "more than “r” has"),
        ({"resources": "(r,QUANTITY=1,FREE=N)"}, {"uses": {"r": 1}}, "always frees it"),
        ({"resources": "r"}, {}, "resources is left out"),
        ({"notification_emailaddress": "a@example.com"}, {}, "(--mail-server)"),
        ({"envvars": "A=$HOME,1B=2"}, {}, "“1B” is left out"),
        ({"command": "sendevent -E STARTJOB -J b"}, {}, "talks to AutoSys"),
        ({"command": "echo $AUTORUN"}, {}, "Nothing sets $AUTORUN"),
        ({"box_terminator": 1}, {}, "1.jil:4: a: box_terminator is left out"),
        ({"ftp_password": "made-up"}, {}, "1.jil:4: a: ftp_password is left out"),
    ],
)
def test_an_attribute_is_carried_over_or_noted(attributes, keys, said):
    imported = Import(job(**attributes) + job("b") + "insert_resource: r\namount: 2\n")

    assert keys.items() <= imported.tasks["a"].items()
    assert imported.fates["a"] == ("in part" if said else "whole")
    assert said in imported.notes
    assert "made-up" not in imported.notes + imported.warning()


def test_a_repeated_key_counts_last_and_is_noted():
    imported = Import(job(machine="m") + "machine: n\n")

    assert imported.tasks["a"]["server"] == "n"
    assert "1.jil:3: a: machine is given again on line 4" in imported.notes


@pytest.mark.parametrize(
    ("sends", "events"),
    [
        ("n", []),
        ("F", [["error", "timeout", "lost"]]),
        (1, [["error", "timeout", "lost", "ok", "warning", "stopped"]]),
    ],
)
def test_send_notification_says_when_mail_goes(sends, events):
    text = job(send_notification=sends, notification_emailaddress="a@example.com")
    reports = Import(text, mail_server="mail").tasks["a"].get("reports", [])

    assert [report["when"] for report in reports] == events


def test_only_a_global_that_no_job_reads_is_noted_as_left_out():
    defined = "insert_global: USED\nvalue: 1\ninsert_global: SPARE\nvalue: 2\n"
    notes = Import(job(command="echo $$USED") + defined).notes

    assert "1.jil:6: The global “SPARE” is in no command" in notes
    assert "“USED”" not in notes
