import re
import signal
import socket
import subprocess

import httpx
import psutil
import pytest
from cryptography.fernet import Fernet

from scheduler_site.installation.supervisor import Supervisor
from tests.support.demo import quick_path
from tests.support.parts import ON_POSTGRESQL, free_port, wait_for
from tests.support.site import Site


def worker_of(serve):
    return wait_for(psutil.Process(serve.pid).children)[0]


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.mark.real_clock
def test_one_command_makes_the_home_starts_the_demo_and_ends_on_ctrl_c(tmp_path):
    with Site(tmp_path) as site, httpx.Client() as browser:
        address = site.serve("--demo", DUELINE_ADMIN_PASSWORD="", PATH=quick_path(tmp_path))
        (serve,) = site.processes
        password = re.search(r"only this once: (\S+)", serve.wait_for("is ready").output)[1]
        login = browser.get(address, follow_redirects=True)
        form = {"username": "admin", "password": password}
        form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
        assert browser.post(login.url, data=form).status_code == 302
        wait_for(lambda: any(row["status"] == "ok" for row in site.history()))
        worker = worker_of(serve)
        serve.send_signal(signal.SIGINT)
        assert (serve.wait(90), is_gone(worker), "Traceback" in serve.output) == (0, True, False)
        site.serve("--no-worker", DUELINE_ADMIN_PASSWORD="")
        assert "password" not in site.processes[1].output


def test_a_worker_that_dies_is_restarted_and_one_whose_serve_dies_stops(site):
    site.serve()
    serve = site.processes[0].wait_for("is ready")
    worker_of(serve).kill()
    wait_for(lambda: serve.output.count("is ready") == 2)
    second = worker_of(serve)
    serve.kill()
    wait_for(lambda: is_gone(second))


def test_a_port_in_use_is_one_line_that_says_what_to_do(site):
    with socket.create_server(("127.0.0.1", port := free_port())):
        (line,) = site.command("serve", "--port", port, exit_code=1).stderr.splitlines()
    assert f"Port {port} is in use" in line
    assert "--port" in line


@pytest.mark.parametrize(
    "key", [None, Fernet.generate_key(), b"damaged"], ids=["no", "other", "bad"]
)
def test_a_missing_or_wrong_key_is_one_line_and_no_new_key_is_made(site, key):
    site.command("migrate")
    file = site.home / "encryption.key"
    file.write_bytes(key) if key else file.unlink()
    (line,) = site.command("serve", "--port", free_port(), exit_code=1).stderr.splitlines()
    assert "Restore it from a backup" in line
    assert file.exists() == bool(key)


def test_a_bad_setting_is_one_line(site):
    (line,) = site.command(
        "list", exit_code=1, DUELINE_TIME_ZONE="Mars/Olympus"
    ).stderr.splitlines()
    assert "DUELINE_TIME_ZONE" in line


def test_an_older_database_is_upgraded_only_on_request_and_after_a_backup(site):
    site.command("migrate")
    site.command("migrate", "sessions", "zero")
    assert "dueline migrate" in site.command("list", exit_code=1).stderr
    site.command("migrate")
    site.command("list")
    assert len(list(site.home.glob("backups/before-upgrade-*"))) == (0 if ON_POSTGRESQL else 1)


def test_a_stop_that_comes_while_the_worker_is_being_started_reaches_it(monkeypatch):
    supervisor = Supervisor("drain")

    def start_amid_a_signal(_command, start=subprocess.Popen, **options):
        supervisor.ask_to_stop()
        # It stands for the worker, which also ends when its stdin closes.
        return start(["cat"], **options)

    monkeypatch.setattr(subprocess, "Popen", start_amid_a_signal)
    supervisor.keep_alive()

    wait_for(lambda: not supervisor.is_running, seconds=10)
