"""What all importers share."""

import pytest
from django.core.exceptions import ValidationError

from scheduler_site.definitions.importers.frame import formats, imported, sources
from scheduler_site.definitions.importers.frame.finishing import Importer, document_of
from scheduler_site.definitions.importers.frame.names import UniqueNames
from scheduler_site.definitions.parsing import files
from tasks.models import Task
from tests.support.definitions import apply_text, command, refusal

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
