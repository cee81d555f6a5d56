"""Where work runs: a server as plain data, and the host that starts its processes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from dueline.output import Output


@dataclass(frozen=True)
class Server:
    """A registered server, with its secrets decrypted."""

    name: str
    type: str
    host: str = ""
    port: int = 0
    user: str = ""
    password: str = field(default="", repr=False)
    private_key: str = field(default="", repr=False)
    passphrase: str = field(default="", repr=False)
    host_key: str = ""
    security: str = ""
    certificate: str = ""
    sender: str = ""
    encoding: str = "utf-8"
    url: str = ""
    token: str = field(default="", repr=False)
    #: Whether an SSH command or script outlives its connection.
    detach: bool = True
    #: The SSH server through which this one is reached, and the id that outlasts its renaming.
    via: "Server | None" = None
    via_id: int | None = None
    #: The users that tasks may become on it, and the one that this attempt's commands run as.
    become: tuple[str, ...] = ()
    sudo_user: str = ""
    #: A database's URL, which is a secret.
    database_url: str = field(default="", repr=False)
    #: The name of each secret that comes from a file, and the file's path.
    secret_files: tuple[tuple[str, str], ...] = ()

    @property
    def secrets(self) -> tuple[str, ...]:
        """The texts to mask, with those of its jump hosts."""
        own = (self.password, self.passphrase, self.token, self.database_url)
        key = (self.private_key,) if "private_key" in dict(self.secret_files) else ()
        return (*filter(None, own + key), *(self.via.secrets if self.via else ()))


@dataclass
class OutputFile:
    """What a program left in the file `$DUELINE_OUTPUT`. The host that ran it fills this in."""

    content: bytes = field(default=b"", repr=False)
    #: Why the file could not be read, if so.
    problem: str = ""


@dataclass(frozen=True)
class Command:
    """A program to run. Secrets belong in `environment` or `stdin`: `ps` shows `argv`."""

    argv: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    directory: str = ""
    stdin: str = field(default="", repr=False)
    #: Given one, the program gets a private file in `$DUELINE_OUTPUT`, which is removed afterwards.
    output_file: OutputFile | None = None


class ConnectionLost(Exception):
    """The work was started, and its outcome cannot be known. The execution is `lost`."""

    #: False if the work is known to be over, so that its turn and its locks are free at once.
    may_be_running = True


class Host(Protocol):
    """The worker's own host, or an SSH server."""

    def run(self, command: Command, output: Output, interrupted: Callable[[], bool]) -> int:
        """Return the exit code. Once `interrupted()`, end every process that it started.

        Raises Failure if the command was not started, ConnectionLost if it may have been.
        """


class Guard(Protocol):
    """Ends an attempt's local processes should the worker die."""

    #: Local processes carry this in DUELINE_ATTEMPT, to be found even after leaving their group.
    marker: str

    def watch(self, process_group: int) -> None:
        """Count this process group as the attempt's, until the attempt ends."""

    def drain(self, descriptor: int) -> None:
        """Keep reading a pipe that a background child still holds; the caller closes its copy."""
