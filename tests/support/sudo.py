"""An sshd whose login has a real sudo rule. Its accounts and its rule last as long as the tests."""

import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.parts import program
from tests.support.sshd import Sshd

#: As the manual gives it.
RULE = "{login} ALL=({users}) NOPASSWD: /bin/sh -s\n"


class SudoBox(Sshd):
    """The login may become `allowed` and `homeless`, and not `forbidden`."""

    def __init__(self, folder, cleanup):
        super().__init__(folder)
        prefix = f"dueline-{secrets.token_hex(3)}"
        roles = ("login", "allowed", "homeless", "forbidden")
        names = [f"{prefix}-{role}" for role in roles]
        self.user, self.allowed, self.homeless, self.forbidden = names
        self.allowed_home = folder / "allowed"
        self.allowed_home.mkdir()
        homes = {self.user: self.home, self.allowed: self.allowed_home}
        for name in names:
            home = homes.get(name, "/nonexistent")
            shell = "/bin/sh" if name == self.user else "/usr/sbin/nologin"
            options = ["--system", "-M", "-N", "-p", "*", "-d", home, "-s", shell]
            subprocess.run([program("useradd", "passwd"), *options, name], check=True)
            cleanup.callback(_remove_account, name)
        for name, home in homes.items():
            shutil.chown(home, name)
            home.chmod(0o700)
        rule = Path("/etc/sudoers.d", prefix)
        cleanup.callback(rule.unlink, missing_ok=True)
        rule.touch(mode=0o440)
        rule.write_text(RULE.format(login=self.user, users=f"{self.allowed}, {self.homeless}"))


def processes_of(name):
    uid = pwd.getpwnam(name).pw_uid
    everyone = psutil.process_iter(["uids", "status"])
    return [
        each
        for each in everyone
        if each.info["uids"] and each.info["uids"].real == uid
        if each.info["status"] != psutil.STATUS_ZOMBIE
    ]


def _remove_account(name):
    for process in processes_of(name):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    subprocess.run([program("userdel", "passwd"), "-f", name], check=True, capture_output=True)


@pytest.fixture(scope="session")
def sudo_box():
    program("sudo", "sudo")
    if os.geteuid():
        pytest.skip("only root can add accounts and a sudo rule")
    with ExitStack() as cleanup:
        # pytest's own folders are closed to other users.
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dueline-sudo-")))
        folder.chmod(0o755)
        yield cleanup.enter_context(SudoBox(folder, cleanup))
