"""Which files make up a job, and that `apply` takes what is printed."""

import random

import pytest
import yaml
from django.core.exceptions import ValidationError
from django.core.management import CommandError

from scheduler_site.definitions.importers.frame.finishing import document_of, tasks_of
from scheduler_site.definitions.importers.systemd import reader
from scheduler_site.definitions.parsing.files import as_yaml
from tasks.models import Task
from tests.scheduler_site.definitions.importers.systemd.units import import_files, notes_of
from tests.support.definitions import apply_text, command

TIMER = """\
[Unit]
Description=Nightly dump of %I

[Timer]
OnCalendar=Mon..Fri *-*-1..7,20 03:10:05 Europe/Madrid
OnUnitInactiveSec=2h 30min
Persistent=true

[Install]
WantedBy=timers.target
"""
SERVICE = """\
[Unit]
ConditionPathExists=/srv/%i
After=network-online.target

[Service]
Type=oneshot
Environment="GREETING=hello é" API_TOKEN=t0p
EnvironmentFile=-/etc/default/dump
WorkingDirectory=/srv
ExecStartPre=-/bin/mkdir -p %h/dumps
ExecStart=/usr/bin/dump --name "%i" ${GREETING} \\
    --keep $KEEP
TimeoutStartSec=1h
"""
DAILY = "[Timer]\nOnCalendar=daily\n"


def starts(program):
    return f"[Service]\nExecStart=\nExecStart=/bin/{program}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def printed(*arguments):
    output, notes = command("import_systemd", *arguments)
    return {task["name"]: task for task in yaml.safe_load(output)["tasks"]}, notes


def commands(tasks):
    return {name: task["command"] for name, task in tasks.items()}


def test_the_service_and_the_drop_ins_are_found_beside_the_timer(tmp_path):
    write(
        tmp_path,
        {
            "a.timer": f"{DAILY}Unit=db-dump.service",
            "a.timer.d/when.conf": "[Timer]\nOnCalendar=\nOnCalendar=4:00",
            "a.service": starts("wrong"),
            "other.timer": DAILY,
            "db-dump.service": starts("first"),
            "db-dump.service.d/20.conf": starts("right"),
            "db-dump.service.d/30.conf.bak": starts("wrong"),
            "db-.service.d/20.conf": starts("wrong"),
            "service.d/10.conf": f"{starts('wrong')}Environment=A=1",
        },
    )
    tasks, notes = printed(tmp_path / "a.timer", "--tz", "europe/madrid", "--server", "db1")
    assert commands(tasks) == {"a": "/bin/right"}
    assert tasks["a"]["schedules"] == [{"cron": "0 4 * * *"}]
    assert tasks["a"]["parameters"] == [{"name": "A", "value": "1"}]
    assert (tasks["a"]["time_zone"], tasks["a"]["server"]) == ("Europe/Madrid", "db1")
    assert notes.endswith("Jobs: 1 came over whole, 0 in part, 0 not at all.\n")


def test_a_folder_gives_its_timers_and_each_template_s_instances(tmp_path):
    files = {
        "dump@.timer": DAILY,
        "dump@.service": starts("dump %i"),
        "dump@hr.timer.d/when.conf": "[Timer]\nOnCalendar=4:00",
        "unused@.timer": DAILY,
        "plain.timer": DAILY,
        "plain.service": starts("plain"),
        "lonely.timer": DAILY,
        "masked.service": starts("masked"),
    }
    write(tmp_path, files)
    (tmp_path / "timers.target.wants").mkdir()
    (tmp_path / "timers.target.wants/dump@sales.timer").symlink_to("../dump@.timer")
    (tmp_path / "timers.target.wants/plain.timer").symlink_to("../plain.timer")
    (tmp_path / "alias.timer").symlink_to("plain.timer")
    (tmp_path / "masked.timer").symlink_to("/dev/null")
    tasks, notes = printed(tmp_path, tmp_path / "dump@new.timer", tmp_path / "plain.timer")
    dumps = {f"dump@{name}": f"/bin/dump {name}" for name in ("hr", "sales", "new")}
    assert commands(tasks) == dumps | {"plain": "/bin/plain"}
    assert [len(tasks[name]["schedules"]) for name in dumps] == [2, 1, 1]
    for said in ("unused@NAME.timer", "lonely.service is missing", "empty or masked"):
        assert said in notes
    assert notes.count("Not used") == notes.count("masked.service: Not used") == 1
    assert notes.endswith("Jobs: 4 came over whole, 0 in part, 3 not at all.\n")


def test_the_folders_of_two_hosts_are_kept_apart(tmp_path):
    for host in "ab":
        write(tmp_path / host, {"dump.timer": DAILY, "dump.service": starts(host)})
    tasks, _notes = printed(tmp_path / "a", tmp_path / "b")
    assert commands(tasks) == {"dump": "/bin/a", "dump-2": "/bin/b"}


def test_a_service_from_another_folder_is_pointed_out():
    (job,) = import_files({"timers/a.timer": DAILY, "services/a.service": starts("a")}).jobs
    assert job.task["command"] == "/bin/a"
    assert "not beside its timer" in notes_of(job)


def test_what_systemctl_cat_prints_is_read_with_systemd_s_precedence():
    files = {
        "/lib/systemd/system/a.timer": DAILY,
        "/lib/systemd/system/a.service": starts("replaced"),
        "/etc/systemd/system/a.service": starts("own"),
        "/etc/systemd/system/a.service.d/override.conf": "[Service]\nNice=5\n",
    }
    text = "\n".join(f"# {path}\n{text}" for path, text in files.items())
    imported = import_files({"units.txt": text})
    (job,) = imported.jobs
    assert job.task["command"] == "/bin/own"
    assert f"units.txt:{text.splitlines().index('Nice=5') + 1}: a.timer: Nice=5" in notes_of(job)
    assert any(str(note).startswith("units.txt:5: Not used") for note in imported.notes)


def test_a_drop_in_without_its_folder_is_not_passed_over_in_silence():
    files = {"a.timer.txt": DAILY, "a.service": starts("a"), "override.conf": starts("b")}
    imported = import_files(files)
    assert imported.jobs[0].task["command"] == "/bin/a"
    assert any(str(note).startswith("override.conf: Not used") for note in imported.notes)


def test_a_user_s_units_run_in_the_home(tmp_path):
    write(tmp_path / ".config/systemd/user", {"a.timer": DAILY, "a.service": starts("a %h")})
    tasks, notes = printed(tmp_path / ".config/systemd/user")
    assert tasks["a"]["directory"] == "~"
    assert "1 came over whole" in notes


def test_two_timers_of_one_service_never_run_together():
    files = {"a.timer": DAILY, "b.timer": f"{DAILY}Unit=a.service", "a.service": starts("a")}
    assert [tasks_of(job)[0]["locks"] for job in import_files(files).jobs] == [["a"], ["a"]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_windows_saved_mean_the_same(tmp_path, encoding):
    files = {"dump@main.timer": TIMER, "dump@.service": SERVICE}
    write(tmp_path, files)
    expected = printed(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
    assert printed(tmp_path) == expected


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("crontab", "0 2 * * * dump\n", "dueline import_crontab"),
        ("a.service", starts("a"), "There is no timer"),
        ("other.timer", None, "other.timer cannot be read"),
    ],
)
def test_other_files_are_refused(tmp_path, name, text, said):
    write(tmp_path, {name: text} if text else {})
    with pytest.raises(CommandError, match=said):
        printed(tmp_path / name)


def test_a_template_is_not_copied_without_end(monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 10_000)
    files = {f"a@{number}.timer": DAILY for number in range(20)} | {"a@.service": SERVICE}
    with pytest.raises(ValidationError, match="Import them in parts"):
        import_files(files)


def test_apply_takes_the_output(db, tmp_path):
    write(tmp_path, {"dump@main.timer": TIMER, "dump@.service": SERVICE})
    apply_text(command("import_systemd", tmp_path)[0])
    task = Task.objects.get()
    assert (task.name, task.active, task.schedules.count()) == ("dump@main", False, 2)


def test_apply_takes_what_comes_of_mangled_units(db):
    chance, files = random.Random(0), {}
    pieces = [*"\"'\\%$@-:+!|;#=[]{}*~/,. \n\t\x1b\x85\u2028é", "", "%h", "${", "\\x", "9" * 30]
    for number in range(150):
        for kind, text in (("timer", TIMER), ("service", SERVICE)):
            letters = list(text)
            for _ in range(chance.randint(1, 5)):
                letters[chance.randrange(10, len(letters))] = chance.choice(pieces)
            files[f"dump@{number}{chance.choice(pieces) * (number % 9 == 0)}.{kind}"] = "".join(
                letters
            )
    document = document_of(import_files(files))
    assert len(document["tasks"]) > 50
    apply_text(as_yaml(document), "--dry-run")


def test_an_imported_job_runs(site):
    service = """\
[Service]
Type=oneshot
WorkingDirectory=/usr
Environment="WORDS=a  ${b}"
ExecStart=/usr/bin/printf [%%s] ${WORDS} $WORDS $${WORDS} %i
ExecStartPost=pwd
"""
    write(site.folder, {"say@.timer": DAILY, "say@.service": service})
    output = site.call("import_systemd", site.folder / "say@hi.timer").stdout
    site.apply(*(task | {"active": True} for task in yaml.safe_load(output)["tasks"]))
    site.worker()
    execution = site.run("say@hi")
    assert site.ended(execution)["status"] == "ok"
    assert "[a  ${b}][a][${b}][${WORDS}][hi]/usr\n" in site.log(execution)
