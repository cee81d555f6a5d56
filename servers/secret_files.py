"""Secrets that lie in files, such as Vault's agent provides. Only their paths are ever stored."""

import os
import socket
import stat
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from dueline import Failure, Server

MAX_SECRET_FILE_BYTES = 32_000
MAX_SECRET_PATH = 1000


def validate_path(path: str) -> None:
    if not (path.startswith("/") and path.isprintable()) or path.endswith("/"):
        raise ValidationError(_("Give a file's whole path, such as /run/secrets/password."))


def read_secret(path: str, owner: str) -> str:
    """The file's text, less a final line break. `owner` is such as "the property token"."""
    try:
        return _text_of(path)
    except FileNotFoundError:
        problem = "is missing"
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
    except UnicodeDecodeError:
        problem = "is not UTF-8 text"
    except _Unfit as unfit:
        problem = str(unfit)
    raise Failure(f"The secret file {path}, for {owner}, {problem} on {socket.gethostname()}.")


def with_files_read(server: Server) -> Server:
    """The server with the secrets that its files hold now, and those of its jump hosts."""
    secrets: dict[str, Any] = {
        name: read_secret(path, f"the server {server.name}") for name, path in server.secret_files
    }
    if server.via:
        secrets["via"] = with_files_read(server.via)
    return replace(server, **secrets) if secrets else server


class _Unfit(Exception):
    pass


def _text_of(path: str) -> str:
    # Without O_NONBLOCK, opening a named pipe would wait for a writer.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise _Unfit("is not a regular file")
        with open(descriptor, "rb", closefd=False) as file:
            data = file.read(MAX_SECRET_FILE_BYTES + 1)
    finally:
        os.close(descriptor)
    if len(data) > MAX_SECRET_FILE_BYTES:
        raise _Unfit(f"holds more than {MAX_SECRET_FILE_BYTES:,} bytes")
    text = data.decode("utf-8-sig")
    if "\0" in text:
        raise _Unfit("is not UTF-8 text")
    text = text.removesuffix("\r\n" if text.endswith("\r\n") else "\n")
    # An agent that is writing the file anew leaves it empty for a moment.
    if not text.strip():
        raise _Unfit("is empty")
    return text
