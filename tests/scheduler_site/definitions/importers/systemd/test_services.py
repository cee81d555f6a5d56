"""The imported command does what the service did. Each is run by a real shell."""

import json
import os
import subprocess
import sys
from getpass import getuser

import pytest

from scheduler_site.definitions.importers.frame.imported import Fate
from tests.scheduler_site.definitions.importers.systemd.units import import_job, notes_of, task_of

SHOW = "/usr/bin/printf [%%s]"


def run(service, shell="sh", **options):
    task = task_of(import_job(service=service, **options))
    variables = {each["name"]: each["value"] for each in task.get("parameters", ())}
    return subprocess.run(
        [shell, "-c", task["command"]],
        env={"PATH": os.environ["PATH"], "HOME": "/home/a b"} | variables,
        cwd="/",
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        (r"/ >/dev/null & \; * `id` a$(id) #b", "[/][>/dev/null][&][;][*][`id`][a$(id)][#b]"),
        (r""""a b" 'c "d"' "" e"f g" """, '[a b][c "d"][][ef g]'),
        (r"a\tb \x41\101\u00e9\s '\\' \xc3\xa9 \d", "[a\tb][AAé ][\\][é][\\d]"),
        ("$TWO ${TWO} x${TWO}y $NONE ${NONE}", "[two][*][two *][xtwo *y][]"),
        ("$$TWO a$TWO ${TWO:-x} ${1;id}", "[$TWO][a$TWO][${TWO:-x}][]"),
        ("${QUOTED} $QUOTED", "['two two' too][two two][too]"),
        ("%n %N %p %j %%i 5%% %h/x %t", "[a-b.service][a-b][a-b][b][%i][5%][/home/a b/x][/run]"),
        ("a \\\n# a comment\n  b", "[a][b]"),
        (f"a ; {SHOW} ';'", "[a][;]"),
    ],
)
def test_arguments_are_systemd_s(arguments, printed):
    variables = """Environment="TWO=two *" "QUOTED='two two' too\""""
    assert run(f"{variables}\nExecStart={SHOW} {arguments}", name="a-b").stdout == printed


def test_an_instance_s_name_stays_text():
    done = run(f"ExecStart={SHOW} %i %I %f", name=r"dump@a-b\x2dc\x3bid")
    assert done.stdout == r"[a-b\x2dc\x3bid][a/b-c;id][/a/b-c;id]"


def test_a_bare_name_is_a_program_and_not_the_shell_s_word():
    assert run(r"ExecStart=echo a\\nb").stdout == "a\\nb\n"
    assert run("ExecStart=exit 0").returncode == 127


def test_a_colon_turns_variables_off():
    assert run(f"Environment=A=1\nExecStart=:{SHOW} $A ${{A}}").stdout == "[$A][${A}]"


@pytest.mark.parametrize("shell", ["dash", "bash"])
@pytest.mark.parametrize(
    ("start", "more", "printed", "code"),
    [
        ("/bin/true", "", "[pre][post][stop][last]", 0),
        ("/bin/sh -c 'exit 3'", "", "[pre][last]", 3),
        ("-/bin/false", "", "[pre][post][stop][last]", 0),
        ("/bin/sh -c 'exit 75'", "SuccessExitStatus=3 TEMPFAIL", "[pre][post][stop][last]", 0),
        ("/bin/sh -c 'exit 4'", "SuccessExitStatus=3", "[pre][last]", 4),
        ("/bin/true", "ExecStartPre=/bin/false\nSuccessExitStatus=1", "[pre][last]", 1),
        ("/bin/true", "ExecCondition=/bin/sh -c 'exit 255'", "[last]", 255),
        ("/bin/true", "ExecCondition=/no/such/program", "[last]", 127),
        ("/bin/true", "ExecCondition=/bin/false", "Not run: ExecCondition is not met.\n[last]", 0),
    ],
)
def test_the_commands_run_in_systemd_s_order(start, more, printed, code, shell):
    around = {"StopPost": "last", "Stop": "stop", "StartPost": "post", "StartPre": "pre"}
    lines = [f"Exec{key}={SHOW} {word}" for key, word in around.items()]
    done = run("\n".join([*lines, f"ExecStart={start}", more]), shell)
    assert (done.stdout, done.returncode) == (printed, code)


@pytest.mark.parametrize("shell", ["dash", "bash"])
def test_an_environment_file_is_read_and_never_run(tmp_path, shell):
    (tmp_path / "a b.env").write_bytes(
        b"# c\n; c\nA=two words $(id) \r\n B = \"x 'y'\"\nC='$A'\nexport D=1\nE=\nF=a=b"
    )
    code = "import json, os; print(json.dumps([os.environ.get(name) for name in 'ABCDEFG']))"
    done = run(
        f"EnvironmentFile=-/no/such/file\nEnvironmentFile={tmp_path}/a *.env\n"
        f'Environment=A=1 G=%h/g\nExecStart={sys.executable} -c "{code}"',
        shell,
    )
    values = ["two words $(id)", "x 'y'", "$A", None, "", "a=b", "/home/a b/g"]
    assert json.loads(done.stdout) == values


@pytest.mark.parametrize("content", [None, 'A="two\nlines"', r"A=a\ b"])
def test_an_environment_file_that_cannot_be_read_starts_nothing(tmp_path, content):
    if content:
        (tmp_path / "env").write_text(content)
    done = run(f"EnvironmentFile={tmp_path}/env\nExecStart={SHOW} ran")
    assert (done.stdout, bool(done.returncode)) == ("", True)
    assert f"{tmp_path}/env" in done.stderr


def test_a_folder_that_only_systemd_names_is_never_empty():
    done = run(f"StateDirectory=app\nExecStart={SHOW} ${{STATE_DIRECTORY}}/old")
    assert (done.stdout, bool(done.returncode)) == ("", True)


@pytest.mark.parametrize(
    ("setting", "ran", "code"),
    [
        ("ConditionFileNotEmpty=!/etc/passwd", False, 0),
        ("ConditionPathIsSymbolicLink=!/no such", True, 0),
        ('ConditionFileNotEmpty="/etc/passwd"', True, 0),
        ("AssertPathExistsGlob=/et?", True, 0),
        ("ConditionPathExistsGlob=/no/${a}*", False, 0),
        ("ConditionFileNotEmpty=/etc", False, 0),
        ("AssertPathIsDirectory=/etc/passwd", False, 1),
        ("AssertPathIsDirectory=/etc/passwd\nAssertPathExists=", True, 0),
    ],
)
def test_conditions_on_paths(setting, ran, code):
    done = run(f"ExecStart={SHOW} ran\n[Unit]\n{setting}")
    assert ("[ran]" in done.stdout, done.returncode) == (ran, code)


@pytest.mark.parametrize(
    ("setting", "only_if", "fate"),
    [
        ("PathExists=/srv/%N", {"file_exists": "/srv/job"}, Fate.WHOLE),
        ("PathExists=!/srv/a *", {"file_missing": "/srv/a [*]"}, Fate.WHOLE),
        ("PathExistsGlob=/in/*.csv", {"file_exists": "/in/*.csv"}, Fate.WHOLE),
        ("PathIsDirectory=!/srv", {"file_missing": "/srv/."}, Fate.WHOLE),
        ("PathIsDirectory=%h/mail", {"file_exists": "~/mail/."}, Fate.IN_PART),
        ("FileNotEmpty=/etc/a.conf", {"file_exists": "/etc/a.conf"}, Fate.IN_PART),
    ],
)
def test_an_unmet_condition_on_a_path_skips_the_execution(setting, only_if, fate):
    job = import_job(service=f"ExecStart=/bin/true\n[Unit]\nCondition{setting}")
    assert (task_of(job)["only_if"], job.fate) == ([only_if], fate)


@pytest.mark.parametrize("shell", ["dash", "bash"])
@pytest.mark.parametrize(
    ("setting", "runs"),
    [
        (f"User={getuser()}", True),
        (f"User={os.getuid()}", True),
        ("User=daemon", False),
        ("User=no'body;id", False),
        ("DynamicUser=yes\nUser=made-up", os.getuid() != 0),
    ],
)
def test_a_service_with_a_user_runs_as_no_other(setting, runs, shell):
    done = run(f"{setting}\nExecStart={SHOW} ran", shell)
    assert (done.stdout, done.returncode) == (("[ran]", 0) if runs else ("", 1))
    assert runs or "it must run as" in done.stderr


def test_output_goes_to_its_file(tmp_path):
    log = tmp_path / "the log"
    run(f"UMask=0077\nStandardOutput=append:{log}\nExecStart=/bin/sh -c 'echo a; echo b >&2'")
    assert (log.read_text(), log.stat().st_mode & 0o777) == ("a\nb\n", 0o600)


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        ("", {"directory": "/", "timeout": "none"}),
        ("WorkingDirectory=/srv/%N\nTimeoutStartSec=1h 30min", {"directory": "/srv/job"}),
        (
            "WorkingDirectory=%h/app\nTimeoutSec=1h 30min",
            {"directory": "~/app", "timeout": "1h30m"},
        ),
        ("WorkingDirectory=~\nTimeoutStartSec=infinity", {"directory": "~", "timeout": "none"}),
        ("Type=simple\nTimeoutStartSec=5\nRuntimeMaxSec=2min", {"timeout": "2m"}),
    ],
)
def test_directory_and_timeout(settings, keys):
    assert task_of(import_job(service=f"ExecStart=/bin/true\n{settings}")).items() >= keys.items()


def test_a_secret_is_one_and_is_in_no_note():
    job = import_job(service='Environment=DB_PASSWORD="p \'w" stray\nExecStart=/bin/x $DB_PASSWORD')
    task = task_of(job)
    assert task["parameters"] == [{"name": "DB_PASSWORD", "value": "p 'w", "type": "secret"}]
    assert "p 'w" not in notes_of(job) + task["command"]
    assert len(job.notes) == 2


@pytest.mark.parametrize(
    "setting",
    [
        *("User=backup", "Nice=19", "ProtectHome=yes", "CapabilityBoundingSet=", "Restart=always"),
        *("Type=forking", "RemainAfterExit=yes", "StandardOutput=null", "StandardInput=tty"),
        *("SuccessExitStatus=SIGTERM", "TimeoutSec=soon", "Enviroment=A", "no assignment"),
        *("[Unit]\nOnFailure=a.service", "[Unit]\nAfter=db.service", "[Unit]\nConditionHost=a"),
        *("[Unit]\nConditionPathExists=|/a", "[Servce]\nUser=a", "[Timer]\nOnCalendar=daily"),
    ],
)
def test_what_is_not_carried_over_has_a_note_on_its_line(setting):
    job = import_job(service=f"ExecStart=+/bin/true\n{setting}")
    assert job.fate is Fate.IN_PART
    assert ("job.service", 4 + setting.count("\n")) in [note.place for note in job.notes]


@pytest.mark.parametrize(
    ("service", "cause"),
    [
        ("ExecStart=/bin/echo 'open", "left open"),
        ("ExecStart=/bin/date +%F", "%F has no counterpart"),
        ("ExecStart=./run.sh", "absolute path"),
        ("ExecStart=A=1 /bin/true", "absolute path"),
        ("ExecStart=/bin/true\nExecStart=", "has no ExecStart"),
        ("ExecStart=/bin/true\nWorkingDirectory=srv", "must be absolute"),
        ("ExecStart=/bin/true\nEnvironment=DUELINE_X=1", "reserved"),
    ],
)
def test_a_service_that_would_do_something_else_is_left_out(service, cause):
    job = import_job(service=service)
    assert job.is_left_out
    assert cause in notes_of(job)
