"""An sshd whose login has a real sudo rule, and which changes nothing on the host.

It runs in a mount and a process namespace of its own, where other files lie over /etc/passwd and
/etc/sudoers. The kernel removes both, with every process in them, once its standard input closes.
So nothing stays behind even if the tests are killed.
"""

import os
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.parts import is_listening, missing, program, wait_for
from tests.support.sshd import Sshd

#: As the manual gives it.
RULE = "{login} ALL=({users}) NOPASSWD: /bin/sh -s\n"

_LOGIN_ID = 60100
_SET_UP = f"""set -e
folder=$1 shell=$2 sshd=$3
mount -t tmpfs -o mode=755 none /run
mkdir /run/sshd /run/root
install -m 440 "$folder/sudoers" /run/sudoers
mount --bind /run/sudoers /etc/sudoers
mount --bind "$folder/passwd" /etc/passwd
mount --bind "$shell" /bin/sh
mount -t tmpfs -o mode=700,uid={_LOGIN_ID} none "$folder/home"
echo private >"$folder/home/private"
"$sshd" -D -f "$folder/config" -E "$folder/log" &
cat >/dev/null
"""


class SudoBox(Sshd):
    """The login may become root, `allowed` and `homeless`, and not `forbidden`.

    Only the login can open its home, which holds the file `private`.
    """

    allowed, homeless, forbidden = "allowed", "homeless", "forbidden"

    def __init__(self, folder, shell):
        self._isolated, self._shell = _isolated(), program(shell, shell)
        super().__init__(folder)
        self.user, self.allowed_home = "login", folder / "allowed"
        # The tests must be able to open this user's files.
        allowed_id = os.geteuid() or _LOGIN_ID + 1
        self.allowed_home.mkdir(mode=0o700)
        os.chown(self.allowed_home, allowed_id, -1)
        accounts = [
            ("root", 0, "/run/root"),
            ("sshd", _LOGIN_ID + 2, "/run/sshd"),
            (self.allowed, allowed_id, self.allowed_home),
            (self.homeless, _LOGIN_ID + 3, "/nonexistent"),
            (self.forbidden, _LOGIN_ID + 4, "/nonexistent"),
        ]
        (folder / "passwd").write_text(
            f"{self.user}:*:{_LOGIN_ID}:65534::{self.home}:/bin/sh\n"
            + "".join(f"{name}:*:{pk}:65534::{home}:/bin/false\n" for name, pk, home in accounts)
        )
        rule = RULE.format(login=self.user, users=f"root, {self.allowed}, {self.homeless}")
        (folder / "sudoers").write_text(f"Defaults use_pty, !syslog, !fqdn\n{rule}")
        (folder / "log").touch()
        for name, mode in {".": 0o755, "passwd": 0o644, "authorized_keys": 0o644}.items():
            (folder / name).chmod(mode)

    def start(self):
        command = [*self._isolated, "sh", "-c", _SET_UP, "sh", self.folder]
        self._process = subprocess.Popen(
            [*command, self._shell, self._program], stdin=subprocess.PIPE
        )
        wait_for(lambda: self._process.poll() is not None or is_listening(self.port))
        assert self._process.poll() is None, self.log

    def stop(self):
        self._process.communicate()

    def command_lines(self):
        """Of all its processes. Their ids are other ones in there."""
        lines = []
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                lines.append(" ".join(process.cmdline()))
        return lines


def _isolated():
    """What to put before a command, so that root runs it in new namespaces."""
    sudo = program("sudo", "sudo")
    if os.geteuid() and not os.environ.get("CI"):
        pytest.skip("needs root, or CI=true and a sudo that asks for no password")
    command = [program("unshare", "util-linux"), "--mount-proc", "--pid", "--fork", "--kill-child"]
    command = [sudo, "-n", *command] if os.geteuid() else command
    tried = subprocess.run([*command, "true"], capture_output=True, text=True, check=False)
    if tried.returncode:
        missing(f"needs root's right to make namespaces: {tried.stderr.strip()}")
    return command


@pytest.fixture(scope="session")
def sudo_box_with_shell():
    boxes = {}

    def get(shell):
        if shell not in boxes:
            # pytest's own folders are closed to other users.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dueline-sudo-"))
            boxes[shell] = stack.enter_context(SudoBox(Path(folder), shell))
        return boxes[shell]

    with ExitStack() as stack:
        yield get


@pytest.fixture
def sudo_box(request, sudo_box_with_shell):
    """Indirectly, a shell's name asks for one with that /bin/sh."""
    return sudo_box_with_shell(getattr(request, "param", "dash"))
