"""What all importers share."""

import pytest
from django.core.exceptions import ValidationError

from calendars.models import Calendar
from scheduler_site.definitions.importers.frame import formats, imported, sources
from scheduler_site.definitions.importers.frame.finishing import Importer, document_of
from scheduler_site.definitions.importers.frame.names import UniqueNames
from scheduler_site.definitions.parsing import files
from tasks.models import Pool, Task
from tests.support.definitions import apply, apply_text, command, refusal

JIL = "insert_job: café\ncommand: echo é\nmachine: localhost\n"
SAMPLES = {
    "import_jil": JIL,
    "import_crontab": "MAILTO=\n*/5 * * * mon backup\n",
    "import_rundeck": "- name: a\n  sequence:\n    commands:\n    - exec: x\n",
    "import_systemd": "[Timer]\nOnCalendar=daily\n",
    "import_celery_beat": '[{"model": "django_celery_beat.periodictask"}]',
    "apply": "version: 1\ntasks: []\n",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "jobs"


def run(*tasks):
    def read(files, result):
        for line, (name, task) in enumerate(tasks, 1):
            result.add_job(name, files[0].at(line)).task.update(task)

    return Importer(formats.JIL, read).run([sources.Source("jobs", "")])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(path, encoding, ending):
    path.write_text(JIL)
    plain = command("import_jil", path)
    path.write_bytes(JIL.replace("\n", ending).encode(encoding))

    assert command("import_jil", path) == plain


def test_another_encoding_is_refused_with_its_line_until_it_is_named(path):
    path.write_bytes(b"\n" + JIL.encode("cp1252"))

    assert f"{path}:2: This is not text in UTF-8" in refusal(command, "import_jil", path)
    assert "echo é" in command("import_jil", path, "--encoding", "cp1252")[0]
    assert "not a text encoding" in refusal(command, "import_jil", path, "--encoding", "zip")


@pytest.mark.parametrize("own", ["import_jil", "import_crontab"])
def test_a_file_of_another_format_is_sent_to_its_importer(path, own):
    for likely, text in SAMPLES.items():
        path.write_text(text)
        if likely != own:
            assert f"Use “dueline {likely}”" in refusal(command, own, path)


def test_past_a_limit_the_import_is_refused(monkeypatch):
    half = b" " * (sources.MAX_IMPORT_BYTES // 2 + 1)
    with pytest.raises(ValidationError, match="b: The files of one import may have at most 20 MB"):
        sources.read_sources([("a", half), ("b", half)])
    monkeypatch.setattr(imported, "MAX_IMPORTED_JOBS", 1)
    with pytest.raises(ValidationError, match="jobs:2: One import may have at most 1 jobs"):
        run(("a", {}), ("b", {}))
    monkeypatch.setattr(files, "MAX_VALUES", 20)
    with pytest.raises(ValidationError, match="more than a definition file may hold"):
        run(("a", {"command": "x", "tags": list("abcdefghijk")}))


def test_names_are_kept_where_they_can_be():
    names = UniqueNames()
    wanted = ["a b", "a b", "a b-2", "x/y,z\n", "..", "n" * 300, "n" * 300]

    assert list(map(names.take, wanted)) == [
        *("a b", "a b-2", "a b-2-2", "x-y-z", "unnamed", "n" * 200, "n" * 192 + "-2")
    ]


def test_a_job_that_apply_would_refuse_is_left_out_with_all_that_need_it():
    result = run(
        ("top", {"group": {"members": ["waiter"]}}),
        ("waiter", {"command": "x", "waits_for": [{"any": ["bad", "good"]}]}),
        ("bad", {"command": "x", "retries": "many"}),
        ("good", {"command": "x", "active": True}),
    )

    assert document_of(result)["tasks"] == [{"name": "good", "active": False, "command": "x"}]
    assert "jobs:3: bad: Not imported. Dueline would refuse it: retries:" in str(result.notes[2])
    assert result.closing_line == "Jobs: 1 came over whole, 0 in part, 3 not at all."


def test_a_text_that_ends_in_blank_lines_does_not_end_the_printed_file(db, path):
    path.write_text("0 1 * * * first%a%%\n0 2 * * * second\n")

    apply_text(command("import_crontab", path)[0])

    assert Task.objects.count() == 2


def test_a_note_brings_no_control_character_to_the_terminal(path):
    path.write_text(JIL + "condition: s(\x1b[2Jx)\n")

    notes = command("import_jil", path)[1]

    assert "[2Jx" in notes
    assert "\x1b" not in notes


def test_a_crontab_has_a_closing_line_too(path):
    path.write_text(
        "@daily a\n@reboot b\nMAILTO=a@example.com\n@daily c\nMAILTO=\n@daily d\n"
        "RANDOM_DELAY=5\n@daily e\n"
    )

    notes = command("import_crontab", path)[1]

    assert notes.splitlines()[-1] == "Jobs: 2 came over whole, 2 in part, 1 not at all."


def test_applying_an_import_leaves_pools_and_calendars_that_are_set_up(db, path):
    text = JIL + "resources: (db, QUANTITY=1)\ndate_conditions: 1\nstart_mins: 0\n"
    apply(
        pools=[{"name": "db", "size": 8}],
        calendars=[{"name": "bank", "country": "ES"}, {"name": "bare"}],
    )
    path.write_text(text + "exclude_calendar: bank\ncalendar: bare\n01/06/2027\n")

    notes = apply_text(command("import_jil", path)[0])[1]

    assert (Pool.objects.get().size, Calendar.objects.get(name="bank").country) == (8, "ES")
    assert "The pool exists, and stays as it is" in notes
    assert Calendar.objects.get(name="bare").dates.count() == 1


def test_applying_an_import_replaces_no_active_task_unless_that_is_meant(db, path, tmp_path):
    path.write_text(JIL)
    printed, mine = command("import_jil", path)[0], tmp_path / "mine.yaml"
    apply({"name": "café", "command": "backup"})

    assert "“café” is an active task" in refusal(apply_text, printed)
    assert Task.objects.get().active

    apply_text(printed.replace("active: false", "active: true"))
    path.write_text(printed)
    mine.write_text("tasks: [{name: café, active: false}]")
    command("apply", path, mine)
    assert not Task.objects.get().active
