"""The file `$DUELINE_OUTPUT`, in a server's shell. On the worker's host the keeper makes it.

It lies in a private folder of its own. Once that is removed, a process that outlives the command
cannot make the file anew.
"""

import secrets

from dueline import Command

VARIABLE = "DUELINE_OUTPUT"
#: Above the limit of the values, since each line repeats a name.
MAX_OUTPUT_FILE_BYTES = 4 * 1024 * 1024
_PREFIX = "dueline-output-"
_BLOCK_BYTES = 4096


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
