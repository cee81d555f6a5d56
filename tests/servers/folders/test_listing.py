import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from django.core.exceptions import ValidationError

from dueline import Failure, Server
from servers.folders import FileInfo, MissingFolder, list_files, listing, name_matcher
from servers.probe import check_connection
from tests.support.ftp import FtpServer
from tests.support.relay import Relay
from tests.support.vsftpd import Vsftpd

CSV = name_matcher("*.csv", "")
MOMENT = 1_700_000_000
FTP_OPTIONS = {"ftp": {}, "ftps": {"tls": True}, "ftp without MLSD": {"without": ["MLSD"]}}


@dataclass
class Place:
    server: Server | None
    path: str
    folder: Path

    def write(self, name, content=b"abc", modified=MOMENT):
        path = self.folder / os.fsdecode(name)
        path.write_bytes(content)
        os.utime(path, (modified, modified))

    def list(self, matches=CSV):
        return list_files(self.server, self.path, matches)


@pytest.fixture(params=["local", "sftp", *FTP_OPTIONS, "vsftpd", "vsftpd with TLS"])
def place(request, tmp_path):
    with ExitStack() as stack:
        if request.param in FTP_OPTIONS:
            ftp = stack.enter_context(FtpServer(tmp_path, **FTP_OPTIONS[request.param]))
            place = Place(ftp.server(), "/día 1", ftp.root / "día 1")
        elif request.param.startswith("vsftpd"):
            ftp = stack.enter_context(Vsftpd(tmp_path, tls="TLS" in request.param))
            place = Place(ftp.server(), str(ftp.root / "día 1"), ftp.root / "día 1")
        else:
            server = request.getfixturevalue("sshd").server() if request.param == "sftp" else None
            place = Place(server, str(tmp_path / "día 1"), tmp_path / "día 1")
        place.folder.mkdir()
        yield place


def test_matching_files_are_listed_with_size_and_time_and_an_odd_name_is_noted(place):
    assert place.list() == listing.Listing([], [])
    for name in ["good.csv", "à la; carte.csv", "other.csv.part", ".hidden.csv", b"\xff.csv"]:
        place.write(name)
    (place.folder / "folder.csv").mkdir()
    (place.folder / "link.csv").symlink_to("good.csv")
    found = place.list()
    assert sorted(found.files) == [
        FileInfo(name, 3, MOMENT) for name in ("good.csv", "link.csv", "à la; carte.csv")
    ]
    assert found.notes == [r"Passed over '\xff.csv': its name is not utf-8."]

    place.write("good.csv", b"xyz", MOMENT + 1)
    (place.folder / "gone.csv").symlink_to("nothing")
    assert FileInfo("good.csv", 3, MOMENT + 1) in place.list().files


def test_a_failure_is_never_an_empty_folder(place, monkeypatch):
    for path in ("missing", "also/missing"):
        with pytest.raises(MissingFolder, match=r"list .*missing: .*(No such f|Failed to change)"):
            replace(place, path=f"{place.path}/{path}").list()
    place.write("a.csv")
    place.write("b.csv")
    with pytest.raises(Failure, match="Cannot list"):
        replace(place, path=f"{place.path}/a.csv").list()
    monkeypatch.setattr(listing, "MAX_ENTRIES", 1)
    with pytest.raises(Failure, match="more than 1 entries"):
        place.list()


@pytest.mark.parametrize("place", ["sftp", "ftp", "ftp without MLSD"], indirect=True)
def test_names_are_read_in_the_servers_encoding(place):
    place.write("año.csv".encode("latin-1"))
    # The test server's folder and password are in UTF-8.
    recode = lambda text: text.encode().decode("latin-1")  # noqa: E731
    server = replace(place.server, encoding="latin-1", password=recode(place.server.password))
    assert list_files(server, recode(place.path), CSV).files == [FileInfo("año.csv", 3, MOMENT)]


@pytest.mark.parametrize("place", ["sftp", "ftp without MLSD"], indirect=True)
def test_a_connection_that_breaks_midway_gives_no_partial_listing(place):
    for number in range(300):
        place.write(f"{number}.csv")
    with Relay(place.server.port) as relay, pytest.raises(Failure, match="Cannot list"):
        list_files(replace(place.server, port=relay.port), place.path, lambda _: not relay.cut())


def test_list_times_are_not_believed_in_either_style(tmp_path):
    with FtpServer(tmp_path, without=["MLSD", "MDTM"]) as ftp:
        for lines in [
            [b"total 8", b"-rw-r--r-- 1 me us 12 Jan 15 10:00 a b.csv"],
            [b"-rw-r--r-- 1 me us 12 Jan 15  2026 a b.csv"],
            [b"01-15-26  10:00AM  <DIR>  old.csv", b"01-15-26  10:00AM   12 a b.csv"],
        ]:
            ftp.answer_list_with(lines)
            assert list_files(ftp.server(), "/", CSV) == listing.Listing(
                [("a b.csv", 12, None)], []
            )

        ftp.answer_list_with([*lines, *[b"nonsense"] * 12])
        found = list_files(ftp.server(), "/", CSV)
        assert (len(found.files), found.notes[10:]) == (1, ["Passed over 2 more."])

        ftp.answer_list_with([b"nonsense"])
        with pytest.raises(Failure, match="form is unknown"):
            list_files(ftp.server(), "/", CSV)


def test_the_probe_of_ftp_says_what_failed(ftp, ftps):
    assert check_connection(ftps.server()).startswith("Logged in as acme")
    for server, message in [
        (ftp.server(password="wrong"), r"refused the login of acme \(530\)"),
        (ftp.server(password="a\r\nDELE x"), "one line"),
        (ftp.server(type="ftps"), "does not offer TLS"),
        (ftps.server(certificate=""), "certificate is not trusted"),
    ]:
        with pytest.raises(Failure, match=message):
            check_connection(server)


def test_a_path_cannot_smuggle_an_ftp_command(ftp):
    with pytest.raises(Failure, match="newline"):
        list_files(ftp.server(), "/\r\nDELE x", CSV)


def test_patterns_and_regular_expressions_match_whole_names():
    names = ["a.csv", "a.csv.part", "A.CSV", ".a.csv"]
    assert list(filter(CSV, names)) == ["a.csv"]
    assert list(filter(name_matcher(".*", ""), names)) == [".a.csv"]
    assert list(filter(name_matcher("", r"(?i)\w\.csv"), names)) == ["a.csv", "A.CSV"]
    assert list(filter(name_matcher("", ""), names)) == names


@pytest.mark.parametrize(
    ("pattern", "regex", "field"),
    [("*", ".*", "regex"), ("", "*.csv", "regex"), ("a/*", "", "pattern")],
)
def test_a_bad_pattern_is_refused(pattern, regex, field):
    with pytest.raises(ValidationError) as refusal:
        name_matcher(pattern, regex)
    assert list(refusal.value.message_dict) == [field]


def test_an_expression_that_would_take_for_ever_fails_the_listing(tmp_path, monkeypatch):
    monkeypatch.setattr("servers.folders.MATCH_SECONDS", 0.05)
    (tmp_path / ("a" * 100)).touch()
    with pytest.raises(Failure, match="takes too long"):
        list_files(None, str(tmp_path), name_matcher("", r"(a|aa)+\1[bc]"))
