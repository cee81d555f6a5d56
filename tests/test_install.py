"""The wheel in an empty environment outside the checkout, run by a user who is not root."""

import os
import pwd
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import httpx
import pytest
from uv import find_uv_bin

from tests.docs.manual import PACKAGES, ROOT
from tests.support.parts import free_port, is_listening, program, wait_for
from tests.support.site import ADMIN_PASSWORD, Site

USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def as_user(*command):
    if os.geteuid() != 0:
        return list(command)
    ids = [f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups"]
    # setpriv still has root's capabilities while it starts a program, so `env` starts this one.
    return [program("setpriv", "util-linux"), *ids, "env", *command]


def python_of_user():
    """The tests' own may be in root's home, where nobody else can read it."""
    if chosen := os.environ.get("TEST_PYTHON"):
        return chosen
    own = Path(sys.executable).resolve()
    if subprocess.run(as_user(own, "-I", "-c", ""), capture_output=True).returncode == 0:
        return own
    return program("python3", "python3", "/usr/bin")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def folder():
    """Unlike pytest's own folders, the user can reach it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chown(name, USER.pw_uid, USER.pw_gid)
        yield Path(name)


@pytest.fixture
def dueline(wheel, folder):
    """With the locked dependencies, which are in uv's cache: no new release can fail the test."""
    target, uv = folder / "environment", find_uv_bin()
    locked = ["--project", ROOT, "--frozen", "--no-dev", "--no-install-project"]
    for command in [
        ["sync", *locked, "--python", python_of_user()],
        # Offline, it fails unless what the wheel requires is there already.
        ["pip", "install", "--offline", "--python", target, wheel],
    ]:
        environment = os.environ | {"UV_PROJECT_ENVIRONMENT": str(target)}
        subprocess.run([uv, *command, "--quiet"], env=environment, umask=0o022, check=True)
    return target / "bin/dueline"


def test_the_wheel_holds_the_packages_with_their_data_and_the_templates_and_no_more(wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = {
        re.sub("^templates/", "scheduler_site/templates/", str(path.relative_to(ROOT)))
        for package in [*PACKAGES, "templates"]
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }

    assert held == sources


def test_installed_from_the_wheel_it_runs_the_examples_and_serves_its_pages(
    dueline, folder, tmp_path, monkeypatch
):
    # As after `sudo -u dueline` in root's home, the user cannot read the current directory.
    monkeypatch.chdir(tmp_path)
    port = free_port()
    launcher, *arguments = as_user(dueline, "serve", "--demo", "--port", port)
    environment = {"HOME": str(folder), "PYTHONPATH": ""}
    # The user cannot write bytecode beside the code, and each process would compile it anew.
    environment |= {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    browser = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120)

    with Site(folder) as site, browser:
        serve = site.start(*arguments, program=launcher, **environment)
        wait_for(lambda: is_listening(port) or serve.poll() is not None, seconds=200)
        login = browser.get("/login/")
        form = {"username": "admin", "password": ADMIN_PASSWORD}
        form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
        assert browser.post("/login/", data=form).status_code == 302

        # A Python script, both kinds of maintain, a shell script, and a watch's command.
        tasks = ["export-sales", "total-sales", "low-stock", "fetch-rates", "load-order"]
        for task in tasks:
            line = re.compile(rf'last_success\w+{{.*"shop-{task}"}} [1-9]')
            wait_for(lambda line=line: line.search(browser.get("/metrics").text), seconds=200)

        paths = ["/", "/tasks/", "/tasks/add/", "/executions/1/", "/servers/add/"]
        pages = [login, *map(browser.get, [*paths, "/scheduler/api/v1/docs"])]
        files = {name for page in pages for name in re.findall(r'"(/static/[^"]+)"', page.text)}
        assert "/static/dueline/live.js" in files
        answers = [*pages, *map(browser.get, files)]
        assert [answer.url.path for answer in answers if answer.status_code != 200] == []
        assert (site.home / "dueline.sqlite3").stat().st_uid == USER.pw_uid != 0
        assert "Traceback" not in serve.output
