"""The ways in which FTP servers differ."""

from dataclasses import replace

import pytest

from dueline import Failure, Server
from servers import network
from servers.folders import MissingFolder, list_files, listing, name_matcher
from servers.probe import check_connection
from tests.support.ftp import FtpServer
from tests.support.relay import Dripping, Relay
from tests.support.vsftpd import Vsftpd

ALL = name_matcher("", "")
LISTINGS = ("MLSD", "LIST -a", "LIST")
LOGGED_IN = b'220 Hello\r\n230 Come in\r\n200 UTF-8\r\n257 "/"\r\n'


def names(server, path="/", matches=ALL):
    return sorted(file.name for file in list_files(server, path, matches).files)


@pytest.mark.parametrize("tls", [False, True])
def test_vsftpd_shows_its_hidden_files_to_a_pattern_that_asks(tmp_path, tls):
    with Vsftpd(tmp_path, tls=tls) as vsftpd:
        assert check_connection(vsftpd.server()).startswith("Logged in as anonymous")
        for name in (".done", "data.csv"):
            (vsftpd.root / name).touch()
        for pattern, found in [(".done", [".done"]), ("*", ["data.csv"])]:
            assert names(vsftpd.server(), str(vsftpd.root), name_matcher(pattern, "")) == found


@pytest.mark.parametrize("answer", ["550 No files found.", "550 -a: No such file", "501 Syntax"])
def test_a_server_that_takes_no_options_is_asked_without(tmp_path, answer):
    with FtpServer(tmp_path, without=["MLSD"], answers={"LIST -a": answer}) as ftp:
        (ftp.root / "data.csv").touch()
        assert names(ftp.server()) == ["data.csv"]


@pytest.mark.parametrize("without", [[], ["MLSD"]])
@pytest.mark.parametrize("answer", ["550 No files found.", "450 No files found"])
def test_no_files_found_is_an_empty_folder(tmp_path, answer, without):
    answers = {command: answer for command in LISTINGS if command not in without}
    with FtpServer(tmp_path, without=without, answers=answers) as ftp:
        assert names(ftp.server()) == []
        assert "listed the home folder" in check_connection(ftp.server())
        with pytest.raises(Failure, match="Cannot list /missing"):
            names(ftp.server(), "/missing")


@pytest.mark.parametrize("answer", ["550 Permission denied.", "550 No such file or directory."])
def test_another_refusal_is_no_empty_folder(tmp_path, answer):
    with (
        FtpServer(tmp_path, answers=dict.fromkeys(LISTINGS, answer)) as ftp,
        pytest.raises(Failure, match=answer),
    ):
        names(ftp.server())


def test_a_data_connection_may_end_without_the_goodbye_of_tls(tmp_path):
    with FtpServer(tmp_path, tls=True, curt=True) as ftps:
        (ftps.root / "data.csv").touch()
        assert names(ftps.server()) == ["data.csv"]


@pytest.mark.parametrize(
    ("kind", "first", "drop"),
    [
        ("ftp", b"", b"220-\r\n"),
        ("ftp", b"220", b" "),
        ("ftps", b"220 Hello\r\n234 Go on\r\n", b""),
        ("ftp", LOGGED_IN, b"250-\r\n"),
        ("ftp", LOGGED_IN + b"250", b" "),
    ],
)
def test_an_answer_that_drips_is_given_up(monkeypatch, kind, first, drop):
    monkeypatch.setattr(network, "ANSWER_SECONDS", 0.15)
    monkeypatch.setattr(listing, "MAX_LISTING_SECONDS", 0.4)
    with Dripping(drop, first) as server, pytest.raises(Failure, match="did not answer in time"):
        names(Server("bank", kind, "127.0.0.1", server.port))


def test_an_sftp_listing_that_stalls_is_given_up_at_its_limit(sshd, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "ANSWER_SECONDS", 3600)
    (tmp_path / "data.csv").touch()
    with Relay(sshd.port) as relay:
        server = replace(sshd.server(), port=relay.port)
        assert names(server, str(tmp_path)) == ["data.csv"]
        monkeypatch.setattr(listing, "MAX_LISTING_SECONDS", 0.5)
        with pytest.raises(Failure, match=r"did not answer in time|took more than"):
            names(server, str(tmp_path), lambda _: relay.stall())


@pytest.mark.parametrize("refusals", [{}, {"NLST": "550 Permission denied."}])
def test_a_folder_that_may_not_be_entered_is_not_missing(tmp_path, refusals):
    answers = {"CWD /out": "550 Failed to change directory."} | refusals
    with FtpServer(tmp_path, answers=answers) as ftp:
        (ftp.root / "out").mkdir()
        with pytest.raises(Failure, match="Failed to change") as caught:
            names(ftp.server(), "/out")
    assert not isinstance(caught.value, MissingFolder)
