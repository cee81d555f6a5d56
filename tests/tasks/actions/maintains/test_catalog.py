import sys

from tasks.actions.maintains import catalog, scan
from tasks.actions.maintains.forms import SqlMaintainForm
from tasks.models import SqlMaintain

GOOD = "@maintain(public=True)\ndef good(days: int = 30): return days"


def test_public_maintains_are_listed_without_importing_them_here(maintains):
    maintains.write(GOOD + "\n@maintain\ndef private(): ...", "email.py")
    maintains.sql("select :b, :a, :b")
    SqlMaintain.objects.create(name="hidden", sql="select 1", public=False)
    listed = catalog.available()
    assert listed.problems == []
    assert {name: each.kind for name, each in listed.maintains.items()} == {
        "good": "python",
        "query": "sql",
    }
    assert listed.maintains["good"].parameters == [
        catalog.MaintainParameter("days", "integer", "30")
    ]
    assert [each.name for each in listed.maintains["query"].parameters] == ["b", "a"]
    assert not [name for name in sys.modules if name.startswith("dueline_maintains")]
    for name in ("private", "hidden"):
        assert maintains.run(name).detail == f"There is no public maintain named {name}."


def test_a_file_that_does_not_import_is_shown_and_hides_no_other(maintains):
    maintains.write("def broken(:", "a.py")
    maintains.write("import no_such_library", "b.py")
    maintains.write("os._exit(7)", "c.py")
    maintains.write(GOOD, "d.py")
    listed = catalog.available()
    assert list(listed.maintains) == ["good"]
    assert listed.problems == [
        "a.py does not import. SyntaxError: invalid syntax (a.py, line 3)",
        "b.py does not import. ModuleNotFoundError: No module named 'no_such_library'",
        "c.py does not import. The maintain's process exited with code 7.",
    ]
    assert maintains.run("good").result == "30"
    assert "a.py does not import" in maintains.run("broken").detail


def test_a_file_that_hangs_is_given_up(maintains, monkeypatch):
    monkeypatch.setattr(scan, "IMPORT_SECONDS", 1)
    maintains.write("time.sleep(600)")
    assert catalog.available().problems == ["jobs.py does not import. It takes over 1 s."]


def test_files_are_imported_once_until_they_change(maintains, tmp_path):
    maintains.write(f"open({str(tmp_path / 'imports')!r}, 'a').write('x')\n{GOOD}")
    for _ in range(3):
        catalog.available()
    assert (tmp_path / "imports").read_text() == "x"
    maintains.write(GOOD.replace("good", "better"))
    assert list(catalog.available().maintains) == ["better"]


def test_two_maintains_of_one_name_are_refused_rather_than_guessed(maintains):
    maintains.write(GOOD, "copy.py")
    maintains.write(GOOD)
    message = "The maintain good is defined in copy.py and in jobs.py. Rename or remove one."
    assert catalog.available() == catalog.Catalog({}, [message])
    assert maintains.run("good").detail == message


def test_the_form_refuses_a_taken_name_and_statements_that_cannot_run(maintains):
    maintains.write(GOOD)
    assert SqlMaintainForm({"name": "good", "sql": "begin; select 1; commit"}).errors == {
        "name": ["A Python maintain has this name."],
        "sql": ["Leave out BEGIN: the statements run in one transaction, or each in its own."],
    }
    assert SqlMaintainForm({"name": "fine", "sql": "select 1;\r\nselect 2"}).is_valid()
