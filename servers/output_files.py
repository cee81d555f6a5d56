"""The file `$DUELINE_OUTPUT`, on the worker's host and in a server's shell.

It lies in a private folder of its own. Once that is removed, a process that outlives the command
cannot make the file anew.
"""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from dueline import Command, Failure
from dueline.host import OutputFile

VARIABLE = "DUELINE_OUTPUT"
#: Above the limit of the values, since each line repeats a name.
MAX_OUTPUT_FILE_BYTES = 4 * 1024 * 1024
_PREFIX = "dueline-output-"
_BLOCK_BYTES = 4096


@contextmanager
def local_file(command: Command, target: OutputFile) -> Iterator[Command]:
    """Yield the command with its file. After the block, the file is read and removed."""
    try:
        folder = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
        path = Path(folder.name, "outputs")
        path.touch(mode=0o600)
    except OSError as error:
        raise Failure(f"Cannot make the file for its outputs: {error.strerror}.") from None
    with folder:
        yield replace(command, environment={**command.environment, VARIABLE: str(path)})
        try:
            # Without blocking, in case the command has put a pipe in the file's place.
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                target.content = file.read(MAX_OUTPUT_FILE_BYTES + 1) or b""
        except OSError as error:
            target.problem = f"{error.strerror}."


def read_command(path: str) -> str:
    """Shell that prints little more than the limit of a file. `path` is a word of the shell."""
    blocks = MAX_OUTPUT_FILE_BYTES // _BLOCK_BYTES + 1
    return f"[ -f {path} ] && dd if={path} bs={_BLOCK_BYTES} count={blocks}"


class RemoteFile:
    """The pieces of POSIX shell that make, read and remove one file on a server."""

    def __init__(self) -> None:
        self._folder = f'"${{TMPDIR:-/tmp}}/{_PREFIX}{secrets.token_hex(16)}"'

    @property
    def make(self) -> str:
        return (
            f"export {VARIABLE}={self._folder}/outputs\n"
            f'(umask 077 && mkdir {self._folder} && : >"${VARIABLE}") 2>/dev/null ||'
            " { printf 'Cannot make the file for its outputs.' >&2; exit 1; }\n"
        )

    @property
    def remove(self) -> str:
        # Rename the folder first, or a process that still appends could keep it from emptying.
        return f"mv {self._folder} {self._folder}.old; rm -rf {self._folder}.old; "

    @property
    def take(self) -> Command:
        """Prints the file, and removes it."""
        read = read_command(f"{self._folder}/outputs")
        return Command(["sh", "-c", f"{read}; code=$?; {self.remove}exit $code"])
