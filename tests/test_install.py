"""Dueline installed into an empty environment outside the checkout, for a user who is not root."""

import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import httpx
import pytest
from uv import find_uv_bin

from tests.docs.manual import PACKAGES, ROOT
from tests.support.demo import Operator, quick_path
from tests.support.parts import free_port, is_listening, program, wait_for
from tests.support.site import ADMIN_PASSWORD, Site

USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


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
def git_url(tmp_path_factory):
    """Of a new repository with these files, so that the checkout needs no history."""
    clone = tmp_path_factory.mktemp("repository")
    for name in [*PACKAGES, "templates"]:
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    # With .gitignore, a file that git would leave out is missing here too.
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    git = [program("git", "git"), "-c", "user.name=tests", "-c", "user.email=tests@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *command], cwd=clone, check=True, stdout=subprocess.DEVNULL)
    return f"dueline @ git+{clone.as_uri()}"


@pytest.fixture(params=["wheel", "git_url"])
def dueline(request, folder):
    """With the locked dependencies, which are in uv's cache: no new release can fail the test."""
    target, uv = folder / "environment", find_uv_bin()
    locked = ["--project", ROOT, "--frozen", "--no-dev", "--no-install-project"]
    for command in [
        ["sync", *locked, "--python", python_of_user()],
        ["pip", "install", "--no-deps", "--python", target, request.getfixturevalue(request.param)],
        ["pip", "check", "--python", target],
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


@pytest.mark.real_clock
def test_once_installed_it_plays_the_demo_night_and_serves_its_pages(
    dueline, folder, tmp_path, monkeypatch
):
    # As after `sudo -u dueline` in root's home, the user cannot read the current directory.
    monkeypatch.chdir(tmp_path)
    port = free_port()
    launcher, *arguments = as_user(dueline, "serve", "--demo", "--port", port)
    environment = {"HOME": str(folder), "PYTHONPATH": "", "PATH": quick_path(folder)}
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

        def printed(*words):
            launcher, *arguments = as_user(dueline, *words)
            process = site.start(*arguments, program=launcher, **environment)
            assert process.wait(200) == 0, process.output
            return process.output.strip()

        operator = Operator(str(browser.base_url).rstrip("/"), printed("token", "admin"))
        link, day = re.search(r"Day: \S+(/day/\?date=([\d-]+)\S+)", serve.output).groups()
        night, _ = operator.once(day, "demo-count-cash", state="failed")
        assert night["verdict"].endswith("because demo-count-cash failed.")
        assert "Press Resume" in browser.get(link).text
        operator.resume(day)
        operator.approve(day)
        night, _ = operator.once(day, "demo-pay-suppliers", state="done")
        assert night["counts"]["done"] == len(night["tasks"]) == 9
        assert printed("--version") == VERSION

        paths = ["/", link, "/tasks/", "/tasks/add/", "/executions/1/", "/servers/add/"]
        pages = [login, *map(browser.get, [*paths, "/scheduler/api/v1/docs"])]
        files = {name for page in pages for name in re.findall(r'"(/static/[^"]+)"', page.text)}
        assert "/static/dueline/live.js" in files
        answers = [*pages, *map(browser.get, files)]
        assert [answer.url.path for answer in answers if answer.status_code != 200] == []
        assert (site.home / "dueline.sqlite3").stat().st_uid == USER.pw_uid != 0
        assert "Traceback" not in serve.output
