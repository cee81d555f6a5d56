"""One attempt, and those after it, against real servers."""

import os
import random
import resource
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from types import SimpleNamespace

import pytest

from dueline import ConnectionLost, Context, Failure
from servers.files import Refusal, local, open_store
from servers.files.local import LocalFiles
from servers.files.sftp import SftpFiles
from servers.folders import list_files, name_matcher, temporary_name
from servers.ssh import close_connections
from tasks.actions.transfer import action, delivery, progress
from tests.support.ftp import FtpServer
from tests.support.relay import Relay
from tests.support.sshd import Sshd
from tests.support.vsftpd import Vsftpd
from tests.tasks.actions.transfer.conftest import KINDS, End, transfer

LARGE = random.Random(0).randbytes(1_000_003) * 9


def again(context, **changes):
    """The context of a further attempt, or with `execution` of a further execution."""
    kept = {"ledger": context.ledger, "due_at": context.due_at, "execution": context.execution}
    return Context(**kept | changes)


def in_mid_copy(monkeypatch, act):
    """Call `act` once, when the first megabyte of a file has been read."""
    advance, acts = progress.Progress.advance, [act]

    def advancing(self, count):
        advance(self, count)
        if self.done > 1_000_000 and acts:
            acts.pop()()

    monkeypatch.setattr(progress.Progress, "advance", advancing)


def around(monkeypatch, kind, method, before=bool, after=bool):
    """Wrap the next call of a store's method."""
    original = getattr(kind, method)

    def wrapped(*arguments, **options):
        monkeypatch.setattr(kind, method, original)
        before()
        original(*arguments, **options)
        after()

    monkeypatch.setattr(kind, method, wrapped)


def cut():
    raise Failure("The line was cut.")


@pytest.mark.parametrize(("here", "there"), list(zip(KINDS, KINDS[1:] + KINDS[:1], strict=True)))
def test_each_kind_gives_and_takes_files_whole(end, here, there):
    source, target = end(here, "out"), end(there, "in")
    files = {"a b é.csv": b"1\r\n2\n\0", "empty.csv": b"", "-large.csv": LARGE}
    source.put(**files, **{"other.txt": b"x", ".hidden.csv": b"x"})
    target.put(**{"empty.csv": b"old"})
    archive = {"after": "move", "move_to": f"{source.path}/done", "existing": "replace"}
    context = transfer(source, target, pattern="*.csv", **archive)
    assert target.files == End(source.folder / "done", "").files == files
    assert sorted(source.files) == [".hidden.csv", "other.txt"]
    assert context.outputs.texts == {
        "files": "\n".join(f"{target.path}/{name}" for name in sorted(files)),
        "count": "3",
    }
    assert context.outcome.detail == "Delivered 3 files."


def test_many_files_take_one_login(end, sftp_only):
    source, target = end("sftp", "out"), end("sftp", "in")
    source.put(**(files := {f"{number}.csv": b"x" * number for number in range(30)}))
    close_connections()
    before = sftp_only.logins
    transfer(source, target, after="delete")
    assert (target.files, source.files, sftp_only.logins - before) == (files, {}, 1)


def test_an_ftp_server_without_size_and_time_still_has_sizes_checked(end, tmp_path):
    source = end("local", "out")
    source.put(a=b"123")
    with FtpServer(tmp_path / "ftp", without=["SIZE", "MDTM", "MLSD"]) as server:
        transfer(source, target := End(server.root, "/", server.server()))
    assert target.files == {"a": b"123"}


@pytest.mark.parametrize("kind", ["local", "sftp", "ftp"])
def test_a_name_that_the_target_has_fails_or_is_skipped_and_its_source_stays(end, kind):
    source, target = end("local", "out"), end(kind, "in")
    source.put(a=b"new", b=b"2")
    target.put(a=b"old")
    with pytest.raises(Failure, match="already has a file a"):
        transfer(source, target, after="delete")
    assert (source.files, target.files) == ({"a": b"new", "b": b"2"}, {"a": b"old"})
    context = transfer(source, target, after="delete", existing="skip")
    assert (source.files, target.files) == ({"a": b"new"}, {"a": b"old", "b": b"2"})
    assert context.outcome.detail == "Delivered 1 file. Skipped 1 that the target has."


def test_a_server_that_renames_only_to_free_names_can_replace(end, tmp_path):
    source, folder = end("local", "out"), end("local", "in")
    source.put(a=b"new")
    folder.put(a=b"old")
    with Sshd(tmp_path / "sshd", "ForceCommand internal-sftp -P posix-rename,fsync") as sshd:
        transfer(source, replace(folder, server=sshd.server()), existing="replace", after="delete")
    assert folder.files == {"a": b"new"}


@pytest.mark.parametrize("without", [[], ["SIZE"]])
def test_an_ftp_source_is_listed_and_read_in_one_login(end, tmp_path, without):
    target = end("local", "in")
    with FtpServer(tmp_path / "ftp", strict=True, without=without) as server:
        (folder := server.root / "out").mkdir()
        (source := End(folder, "out", server.server())).put(a=b"1", b=b"2")
        transfer(source, target, after="delete")
    assert (source.files, target.files) == ({}, {"a": b"1", "b": b"2"})


def test_an_sftp_server_that_allows_one_channel_gets_one_login(end, tmp_path):
    folder, target = end("local", "out"), end("local", "in")
    folder.put(a=b"1")
    with Sshd(tmp_path / "sshd", "MaxSessions 1") as sshd:
        transfer(replace(folder, server=sshd.server()), target)
        assert (target.files, sshd.logins) == ({"a": b"1"}, 1)


def test_an_ftp_server_that_renames_only_to_free_names_can_replace(end, tmp_path):
    (source := end("local", "out")).put(a=b"new")
    with FtpServer(tmp_path / "ftp", strict=True) as server:
        (target := End(server.root, "/", server.server())).put(a=b"old")
        transfer(source, target, existing="replace")
    assert target.files == {"a": b"new"}


@pytest.mark.parametrize(("renames", "left"), [(1, b"old"), (2, b"new")])
def test_a_file_that_a_cut_left_aside_is_put_back_or_removed(end, monkeypatch, renames, left):
    source, target = end("local", "out"), end("local", "in")
    source.put(a=b"new")
    target.put(a=b"old one")
    rename, made = LocalFiles.rename, []

    def only_to_free_names(self, old, new, replace):
        rename(self, old, new, replace=False)
        made.append(new)
        if len(made) == renames:
            cut()

    monkeypatch.setattr(LocalFiles, "rename", only_to_free_names)
    with pytest.raises(ConnectionLost):
        transfer(source, target, context := Context(), existing="replace")
    (source.folder / "a").unlink()
    transfer(source, target, again(context), existing="replace", allow_none=True)
    assert {name: data[:3] for name, data in target.files.items()} == {"a": left}


@pytest.mark.parametrize("kind", ["local", "sftp", "ftp"])
def test_a_name_that_is_taken_at_the_last_moment_is_not_replaced(end, monkeypatch, kind):
    (target := end(kind, "in")).put(ours=b"1", a=b"theirs")
    # As if the other file came just after the last look.
    monkeypatch.setattr(local.os.path, "lexists", lambda _path: False)
    with open_store(target.server, bool) as store, pytest.raises(Refusal):
        store.rename(f"{target.path}/ours", f"{target.path}/a", replace=False)
    assert target.files == {"ours": b"1", "a": b"theirs"}


def test_a_moved_source_leaves_that_of_an_earlier_day_alone(end):
    source, target = end("local", "out"), end("local", "in")
    settings = {"after": "move", "move_to": f"{source.path}/done", "existing": "replace"}
    for number, content in enumerate([b"monday", b"tuesday"], 6):
        source.put(a=content)
        transfer(source, target, Context(execution=number), **settings)
    assert End(source.folder / "done", "").files == {"a": b"monday", "a.7": b"tuesday"}


@pytest.mark.parametrize("pattern", ["*.csv", "a.csv"])
def test_no_match_is_an_error_unless_allowed(end, pattern):
    source, target = end("sftp", "out"), end("local", "in")
    with pytest.raises(Failure, match="No file matches") as caught:
        transfer(source, target, pattern=pattern)
    assert caught.value.without_settings == "No file matches (hidden) on box."
    context = transfer(source, target, pattern=pattern, allow_none=True)
    assert context.outputs.texts == {"files": "", "count": "0"}


def test_a_missing_folder_is_an_error_and_is_hidden_from_viewers(end):
    source, target = end("local", "out"), end("local", "in")
    source.put(a=b"1")
    sources = [{"from": f"{source.path}/typo/{name}"} for name in "*a"]
    for settings in (*sources, {"to": f"{target.path}/typo"}):
        with pytest.raises(Failure, match=r"typo.*No such file") as caught:
            transfer(source, target, allow_none=True, **settings)
        assert "typo" not in caught.value.without_settings


def test_a_value_is_no_pattern_and_dated_folders_are_made(end):
    source, target = end("sftp", "out"), end("sftp", "in")
    source.put(**{"a[1]*.csv": b"meant", "a1x.csv": b"other"})
    context = Context(parameters={"stem": "a[1]*"}, business_date=date(2027, 1, 4))
    to = f"{target.path}/${{DUELINE_BUSINESS_DATE:%Y/%m}}"
    transfer(source, target, context, "${stem}.cs?", to=to, after="delete")
    assert End(target.folder / "2027/01", "").files == {"a[1]*.csv": b"meant"}
    assert list(source.files) == ["a1x.csv"]


@pytest.mark.parametrize(
    ("value", "message"), [("../x", "lead out"), ("", "is empty"), ("a\r\nDELE b", "one line")]
)
def test_a_value_cannot_lead_elsewhere(end, value, message):
    source, target = end("local", "out"), end("local", "in")
    with pytest.raises(Failure, match=message):
        transfer(source, target, Context(parameters={"v": value}), to=f"{target.path}/${{v}}")


@pytest.mark.parametrize("template", ["${dot}${dot}", ".${dot}", "${dot}./x"])
def test_dots_cannot_join_to_lead_elsewhere(end, template):
    source, target = end("local", "out"), end("local", "in")
    with pytest.raises(Failure, match="lead out"):
        transfer(source, target, Context(parameters={"dot": "."}), to=f"{target.path}/{template}")


@pytest.mark.parametrize("side", ["from", "to"])
def test_the_database_of_dueline_is_neither_opened_nor_replaced(end, monkeypatch, side):
    source, target = end("local", "out"), end("local", "in")
    source.put(db=b"another")
    own = (source if side == "from" else target).folder / "db"
    own.unlink(missing_ok=True)
    with closing(sqlite3.connect(own)) as database:
        database.execute("CREATE TABLE kept (n)")
    databases = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": own}}
    monkeypatch.setattr(local, "settings", SimpleNamespace(DATABASES=databases))
    with pytest.raises(Failure, match="Dueline's own database"):
        transfer(source, target, existing="replace", after="delete")
    assert own.read_bytes().startswith(b"SQLite")


def test_no_pattern_matches_a_temporary_file(end):
    (folder := end("local", "in")).put(**{temporary_name(): b"half", ".done": b""})
    for matches in (name_matcher("", ""), name_matcher(".*", "")):
        assert [each.name for each in list_files(None, folder.path, matches).files] == [".done"]


@pytest.mark.parametrize("name", ["..\\..\\x", "b\nc"])
def test_an_unsafe_name_is_refused_before_anything_is_delivered(end, name):
    source, target = end("sftp", "out"), end("local", "in")
    source.put(**{"!first": b"1", name: b"2"})
    with pytest.raises(Failure, match="no safe name"):
        transfer(source, target, pattern="[!x]*" if "\n" in name else ".*")
    assert target.files == {}


def test_a_listed_name_with_a_slash_is_passed_over_with_a_warning(end, tmp_path):
    lines = [b"-rw-r--r-- 1 a a 1 Jan 01 2020 x/../../a"]
    target = end("local", "in")
    with FtpServer(tmp_path / "ftp", without=["MLSD"], list_lines=lines) as server:
        context = transfer(End(server.root, "", server.server()), target, allow_none=True)
    assert (target.files, len(context.warnings)) == ({}, 1)


def test_one_folder_under_two_names_loses_no_file(end):
    source = end("sftp", "out")
    source.put(a=b"only copy")
    with pytest.raises(Failure, match="under another name"):
        transfer(source, replace(source, server=None), existing="replace", after="delete")
    assert source.files == {"a": b"only copy"}


def test_a_source_is_not_moved_into_the_target_under_another_name(end):
    source, target = end("sftp", "out"), end("local", "in")
    source.put(a=b"1")
    with pytest.raises(Failure, match="`move_to` is the target"):
        transfer(source, target, after="move", move_to=target.path)
    assert (source.files, target.files) == ({"a": b"1"}, {})


def test_too_many_files_are_refused_at_once(end, monkeypatch):
    monkeypatch.setattr(delivery, "MAX_FILES", 1)
    source, target = end("local", "out"), end("local", "in")
    source.put(a=b"1", b=b"2")
    with pytest.raises(Failure, match="2 files match"):
        transfer(source, target)
    assert target.files == {}


def test_a_source_that_changes_during_the_copy_is_not_delivered(end, monkeypatch):
    source, target = end("sftp", "out"), end("ftp", "in")
    source.put(a=LARGE)
    in_mid_copy(monkeypatch, lambda: os.truncate(source.folder / "a", len(LARGE) + 1))
    with pytest.raises(Failure, match="changed while it was copied"):
        transfer(source, target, after="delete")
    assert (list(source.files), target.files) == (["a"], {})


def test_a_source_that_changes_after_delivery_is_left(end, monkeypatch):
    source, target = end("local", "out"), end("local", "in")
    source.put(a=b"1")
    around(monkeypatch, LocalFiles, "rename", after=lambda: source.put(a=b"22"))
    context = transfer(source, target, after="delete")
    assert (source.files, target.files) == ({"a": b"22"}, {"a": b"1"})
    assert context.warnings == ["a changed after it was delivered, so it was left."]


@pytest.mark.parametrize("kind", ["sftp", "ftp"])
@pytest.mark.parametrize("side", [0, 1])
def test_a_cut_leaves_no_half_file_and_a_retry_sends_only_the_rest(end, monkeypatch, kind, side):
    ends = [end(kind if side == index else "local", name) for index, name in enumerate("oi")]
    source, target = ends
    source.put(a=b"1", b=LARGE)
    with Relay(ends[side].server.port) as relay:
        ends[side].server = replace(ends[side].server, port=relay.port)
        in_mid_copy(monkeypatch, relay.cut)
        with pytest.raises(Failure, match=r"connection to \w+ .* failed"):
            transfer(source, target, context := Context())
        assert [name for name in target.files if not name.endswith(".part")] == ["a"]
        (target.folder / "a").unlink()
        relay.mend()
        retry = transfer(source, target, again(context))
    assert (target.files, retry.outputs.texts["count"]) == ({"b": LARGE}, "2")


@pytest.mark.parametrize("kind", ["sftp", "ftp"])
def test_a_full_target_keeps_nothing_and_the_source_stays(end, tmp_path, monkeypatch, kind):
    source, folder = end("local", "out"), end("local", "in")
    source.put(a=LARGE)
    # The server inherits that the signal for too large a file is ignored, so its writes fail.
    monkeypatch.setattr(subprocess, "Popen", partial(subprocess.Popen, restore_signals=False))
    with (Sshd if kind == "sftp" else Vsftpd)(tmp_path / "full") as server:
        resource.prlimit(server._process.pid, resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
        with pytest.raises(Failure, match="Cannot write a in"):
            transfer(source, replace(folder, server=server.server()), after="delete")
    assert (source.files, folder.files) == ({"a": LARGE}, {})


@pytest.mark.parametrize("kind", ["local", "sftp", "implicit"])
def test_an_interruption_removes_the_temporary_file(end, monkeypatch, kind):
    source, target = end(kind, "out"), end(kind, "in")
    source.put(a=LARGE)
    stops = []
    in_mid_copy(monkeypatch, lambda: stops.append(True))
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(action, "TIDYING_SECONDS", 60)
    context = Context(interrupted=lambda: bool(stops))
    with pytest.raises(Failure, match="broken off"):
        transfer(source, target, context, after="delete")
    assert (list(source.files), target.files) == (["a"], {})
    assert " of 9.0 MB, " in context.output.text()


def test_an_interruption_does_not_wait_for_a_silent_server(end, monkeypatch):
    source, target = end("local", "out"), end("sftp", "in")
    source.put(a=b"1")
    monkeypatch.setattr(action, "TIDYING_SECONDS", 0)
    stops = []
    with Relay(target.server.port) as relay:
        target.server = replace(target.server, port=relay.port)
        around(monkeypatch, SftpFiles, "rename", lambda: (relay.stall(), stops.append(True)))
        with pytest.raises(ConnectionLost, match="broken off as it renamed"):
            transfer(source, target, Context(interrupted=lambda: bool(stops)), after="delete")
    assert source.files == {"a": b"1"}


class TestARenameWithoutAnAnswer:
    @pytest.fixture
    def ends(self, end):
        source, target = end("local", "out"), end("local", "in")
        source.put(a=b"1")
        return source, target

    def lose(self, ends, monkeypatch, **when):
        around(monkeypatch, LocalFiles, "rename", **when)
        with pytest.raises(ConnectionLost, match="a may or may not have been") as caught:
            transfer(*ends, context := Context(execution=1), after="delete")
        assert not caught.value.may_be_running
        assert ends[0].files == {"a": b"1"}
        return context

    @pytest.mark.parametrize("when", ["before", "after"])
    def test_is_settled_by_what_the_target_shows(self, ends, monkeypatch, when):
        context = self.lose(ends, monkeypatch, **{when: cut})
        retry = transfer(*ends, again(context), after="delete")
        assert [each.files for each in ends] == [{}, {"a": b"1"}]
        assert ("by an earlier attempt" in retry.output.text()) == (when == "after")

    def test_stays_in_doubt_until_someone_runs_it_again(self, ends, monkeypatch):
        context = self.lose(ends, monkeypatch, after=cut)
        (ends[1].folder / "a").unlink()
        tomorrow = context.due_at + timedelta(days=1)
        for later in (again(context), again(context), again(context, execution=2, due_at=tomorrow)):
            with pytest.raises(ConnectionLost, match="Run again sends it"):
                transfer(*ends, later, after="delete")
            assert [each.files for each in ends] == [{"a": b"1"}, {}]
        transfer(*ends, again(context, execution=3), after="delete")
        assert [each.files for each in ends] == [{}, {"a": b"1"}]


def test_an_edit_of_the_pattern_sends_nothing_twice(end):
    source, target = end("local", "out"), end("local", "in")
    source.put(**{"a.csv": b"1", "a.txt": b"2", "b.txt": b"3", "c.csv": b"4"})
    target.put(**{"b.txt": b"in the way"})
    with pytest.raises(Failure, match="already has"):
        transfer(source, target, context := Context())
    (target.folder / "a.csv").unlink()
    edited = transfer(source, target, again(context, execution=2), "*.csv")
    assert sorted(target.files) == ["a.txt", "b.txt", "c.csv"]
    assert edited.outputs.texts["files"] == f"{target.path}/a.csv\n{target.path}/c.csv"


def test_a_later_day_removes_the_half_file_of_another_name_and_folder(end, monkeypatch):
    source, target = end("local", "out"), end("local", "in")
    source.put(monday=b"1", tuesday=b"2")
    settings = {"pattern": "${day}", "to": f"{target.path}/${{day}}"}
    around(monkeypatch, LocalFiles, "write", after=cut)
    around(monkeypatch, LocalFiles, "remove", before=cut)
    with pytest.raises(Failure, match="cut"):
        transfer(source, target, context := Context(parameters={"day": "monday"}), **settings)
    assert list(target.folder.rglob("*.part"))
    later = {"due_at": context.due_at + timedelta(days=1), "parameters": {"day": "tuesday"}}
    transfer(source, target, again(context, execution=2, **later), **settings)
    assert not list(target.folder.rglob("*.part"))


def test_other_work_leaves_the_proof_that_a_rename_did_not_happen(end, monkeypatch):
    source, target = end("local", "out"), end("local", "in")
    source.put(a=b"1")
    around(monkeypatch, LocalFiles, "rename", before=cut)
    with pytest.raises(ConnectionLost):
        transfer(source, target, context := Context())
    (source.folder / "a").rename(away := target.folder.parent / "a")
    tomorrow = again(context, execution=2, due_at=context.due_at + timedelta(days=1))
    transfer(source, target, tomorrow, allow_none=True)
    away.rename(source.folder / "a")
    transfer(source, target, again(context, execution=3))
    assert target.files == {"a": b"1"}


def test_the_next_due_time_only_takes_a_source_that_was_delivered(end, monkeypatch):
    source, target = end("local", "out"), end("local", "in")
    source.put(a=b"1")
    around(monkeypatch, LocalFiles, "remove", before=cut)
    with pytest.raises(Failure, match="cut"):
        transfer(source, target, context := Context(), after="delete")
    (target.folder / "a").unlink()
    tomorrow = again(context, execution=2, due_at=context.due_at + timedelta(days=1))
    transfer(source, target, tomorrow, after="delete")
    assert (source.files, target.files) == ({}, {})
