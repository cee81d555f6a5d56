"""Transfers through real workers, with the record in the database."""

import os
import signal
from functools import partial

import pytest

from tests.support.ftp import FtpServer
from tests.support.parts import wait_for
from tests.support.processes.faulty import signal_at
from tests.support.relay import Dripping, Relay


@pytest.mark.parametrize(
    ("function", "is_after", "is_in_doubt"),
    [
        ("servers.files.sftp:SftpFiles.rename", False, False),
        ("servers.files.sftp:SftpFiles.rename", True, True),
        ("servers.files.local:LocalFiles.remove", False, False),
    ],
)
def test_a_worker_that_is_killed_around_the_rename_delivers_nothing_twice(
    site, end, sftp_only, function, is_after, is_in_doubt
):
    source, target = end("local", "out"), end("sftp", "in")
    source.put(a=b"1", b=b"2")
    settings = {"from": f"{source.path}/*", "to": target.path, "to_server": "box"}
    site.apply(
        {"name": "send", "transfer": settings | {"after": "delete"}, "retries": 2},
        servers=[sftp_only.definition()],
    )
    first = site.run("send")
    site.start("worker", target=partial(signal_at, function, signal.SIGKILL, is_after)).wait(60)
    assert source.files == {"a": b"1", "b": b"2"}
    # The partner takes what has arrived.
    taken = [name for name in target.files if not name.startswith(".")]
    for name in taken:
        (target.folder / name).unlink()
    site.worker()
    assert site.ended(first)["status"] == "lost"
    ended = site.ended(site.run("send"))
    if is_in_doubt:
        assert (ended["status"], source.files.keys(), target.files) == ("lost", {"a", "b"}, {})
        assert "a may or may not have been delivered" in ended["detail"]
        (source.folder / "a").unlink()
        ended = site.ended(site.run("send"))
    assert (ended["status"], source.files) == ("ok", {})
    assert sorted([*taken, *target.files]) == ["a", "b"]


@pytest.mark.thorough
def test_a_worker_that_leaves_loses_the_transfer_and_the_next_goes_on(site, end, sftp_only):
    source, target = end("local", "out"), end("sftp", "in")
    source.put(a=b"1", b=b"")
    os.truncate(source.folder / "b", 10**10)
    settings = {"from": f"{source.path}/*", "to": target.path, "to_server": "box"}
    with Relay(sftp_only.port) as relay:
        site.apply(
            {"name": "send", "transfer": settings}, servers=[sftp_only.definition(port=relay.port)]
        )
        worker = site.worker("--on-stop", "leave", DUELINE_GRACE="1")
        first = site.run("send")
        wait_for(lambda: "a" in (names := os.listdir(target.folder)) and len(names) == 2)  # noqa: PTH208
        relay.stall()
        worker.terminate()
        assert (worker.wait(60), site.execution(first)["status"]) == (0, "lost")
        (target.folder / "a").unlink()
        source.put(b=b"2")
        relay.cut()
        relay.mend()
        site.worker()
        site.call("rerun", "send", "--date", site.execution(first)["business_date"])
        assert site.ended(site.history("send")[0]["id"])["status"] == "ok"
    assert target.files == {"b": b"2"}


def test_retries_and_resumes_go_on_and_a_run_after_success_starts_anew(site, end):
    source, target = end("local", "out"), end("local", "in")
    source.put(a=b"1", b=b"2")
    target.put(b=b"in the way")
    settings = {"from": f"{source.path}/*", "to": target.path}
    site.apply(
        {"name": "send", "transfer": settings, "retries": 1, "retry_delay": 0},
        {"name": "night", "group": {"members": ["send"]}},
    )
    site.worker()
    assert site.ended(night := site.run("night"))["status"] == "error"
    assert "already has a file b" in site.history("send")[0]["detail"]
    for name in "ab":
        (target.folder / name).unlink()
    assert site.ended(resumed := int(site.call("resume", night).stdout))["status"] == "ok"
    assert (target.files, site.history("send")[0]["outputs"]["count"]) == ({"b": b"2"}, "2")
    (target.folder / "b").unlink()
    assert site.ended(int(site.call("resume", resumed, "--from", "send").stdout))["status"] == "ok"
    assert target.files == source.files


def test_one_line_fetches_what_a_watch_or_a_wait_found(site, end, ftps):
    target = end("local", "in")
    for name in ("w[1].csv", "x[1].dat"):
        (ftps.root / name).write_bytes(b"1")
    fetch = {"from": "${DUELINE_FILE}", "from_server": "bank", "to": target.path}
    watch = {"server": "bank", "path": "/", "pattern": "*.csv", "settle": 0, "existing": "launch"}
    site.apply(
        {"name": "watching", "transfer": fetch, "watch": watch, "schedules": [{"every": "1s"}]},
        {"name": "fetch", "transfer": fetch},
        {
            "name": "waiting",
            "group": {"members": ["fetch"]},
            "waits_for": [{"file": "/*.dat", "server": "bank", "settle": 0}],
        },
        servers=[ftps.definition()],
    )
    site.worker()
    assert site.ended(site.run("waiting"))["status"] == "ok"
    wait_for(lambda: sorted(target.files) == ["w[1].csv", "x[1].dat"])
    assert "no watch or wait found" in site.ended(site.run("fetch"))["detail"]


def test_a_file_is_fetched_under_the_login_of_the_watch_that_found_it(site, end, tmp_path):
    target, other = end("local", "in"), end("local", "other")
    (home := tmp_path / "ftp" / "guest").mkdir(parents=True)
    (home / "a").write_bytes(b"found")
    fetch = {"from": "${DUELINE_FILE}", "from_server": "bank", "to": target.path}
    watch = {"server": "bank", "path": "/", "settle": 0, "user": "guest", "password": "guest's own"}
    with FtpServer(tmp_path / "ftp") as ftp:
        (ftp.root / "a").write_bytes(b"another user's")
        site.apply(
            {"name": "fetch", "transfer": fetch},
            {"name": "foreign", "project": "hr", "transfer": fetch | {"to": other.path}},
            {
                "name": "watching",
                "group": {"members": ["fetch", "foreign"]},
                "watch": watch,
                "schedules": [{"every": "1s"}],
            },
            servers=[ftp.definition()],
            projects=[{"name": "hr", "unrestricted": True}],
        )
        site.worker()
        wait_for(lambda: site.history("foreign"))
        refused = site.ended(site.history("foreign")[0]["id"])
        assert (target.files, other.files) == ({"a": b"found"}, {})
        assert "under its own login" in refused["detail"]
        (target.folder / "a").unlink()
        site.ended(site.history("watching")[0]["id"])
        site.call("rerun", "fetch", "--date", refused["business_date"])
        site.ended(site.history("fetch")[0]["id"])
    assert target.files == {"a": b"found"}


def test_items_go_through_a_jump_host_with_a_key_from_a_file(site, end, sshd, sftp_only):
    source, target = end("local", "out"), end("sftp", "in")
    source.put(a=b"1", b=b"2")
    key = {"file": str(sftp_only.folder / "user_key")}
    site.apply(
        {
            "name": "send",
            "transfer": {"from": f"{source.path}/${{item}}", "to": target.path, "to_server": "box"},
            "for_each": {"values": ["a", "b"]},
        },
        servers=[sshd.definition("jump"), sftp_only.definition(private_key=key, via="jump")],
    )
    site.worker()
    ended = site.ended(site.run("send"))
    assert (ended["status"], target.files) == ("ok", source.files), site.history()
    assert ended["outputs"]["files"] == f"{target.path}/a\n{target.path}/b"


def test_a_timeout_ends_a_transfer_from_a_mute_server(site):
    with Dripping() as mute:
        site.apply(
            {
                "name": "get",
                "transfer": {"from": "*", "from_server": "s", "to": "in"},
                "timeout": 1,
            },
            servers=[{"name": "s", "type": "ftp", "host": "127.0.0.1", "port": mute.port}],
        )
        site.worker()
        ended = site.ended(site.run("get"))
    assert ended["status"] == "timeout"
    assert "was left" not in ended["detail"]
