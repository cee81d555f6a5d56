"""Where one attempt's files come from and go to, with the placeholders filled in."""

import glob
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dueline import Context, Failure, Server
from dueline.action import Settings
from tasks import placeholders
from tasks.actions.transfer.form import PATH_FIELDS, folder_clash

_LONGEST_PATH = 4096
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")


@dataclass(frozen=True)
class Folder:
    #: None for the worker's host.
    server: Server | None
    path: str
    #: The levels to make if they are missing, outermost first.
    to_make: tuple[str, ...] = ()

    def __truediv__(self, name: str) -> str:
        return posixpath.join(self.path, name)

    @property
    def where(self) -> str:
        return f"on {self.server.name}" if self.server else "on the worker's host"

    @property
    def identity(self) -> list[object]:
        """The same after the server is renamed, or gets a new password."""
        login = self.server and (self.server.host, self.server.port, self.server.user)
        return [login, posixpath.normpath(self.path)]


@dataclass(frozen=True)
class Route:
    source: Folder
    #: The last part of `from`, and the same as a glob. That is empty if it has no wildcard.
    name: str
    pattern: str
    target: Folder
    #: For `after: move`.
    archive: Folder | None


def route_of(settings: Settings, context: Context) -> Route:
    values = placeholders.values_of(context)
    paths = {key: _filled(settings.get(key) or "", values, context) for key in PATH_FIELDS}
    here, there = context.servers.get("from_server"), context.servers.get("to_server")
    folder, name = posixpath.split(paths["from"])
    if name in ("", ".", ".."):
        raise Failure("With its values put in, `from` does not end in a file's name.")
    # A wildcard in a value stands for itself.
    pattern = posixpath.basename(placeholders.fill(settings["from"], values, glob.escape))
    if clash := folder_clash(folder, paths["to"], paths["move_to"], here == there):
        raise Failure(str(clash[1]))
    archive = None
    if settings.get("after") == "move":
        levels = _levels_to_make(settings["move_to"], paths["move_to"]) or (paths["move_to"],)
        archive = Folder(here, paths["move_to"], levels)
    return Route(
        Folder(here, folder or "."),
        name,
        "" if pattern == glob.escape(name) else pattern,
        Folder(there, paths["to"], _levels_to_make(settings["to"], paths["to"])),
        archive,
    )


def check_name(name: str) -> None:
    """Refuse a name that could lead out of a folder, also on Windows, or into a command of FTP."""
    parts = name.split("\\")
    if "/" in name or _CONTROL_CHARACTER.search(name) or {"", ".", ".."}.intersection(parts):
        raise Failure(f"{name[:200]!r} is no safe name for a file. Rename or remove it.")


def _filled(template: str, values: Mapping[str, Any], context: Context) -> str:
    for match in placeholders.PLACEHOLDER.finditer(template):
        if match[2] in context.secret_names:
            raise Failure(f"{match[0]} is secret, and a transfer shows and stores its paths.")
        if match[2] == "DUELINE_FILE" and match[2] not in values:
            raise Failure(f"{match[0]} is not set, since no watch or wait found a file for it.")
        text = placeholders.fill(match[0], values)
        if not text:
            raise Failure(f"{match[0]} is empty, so the path would lead to another place.")
        if match.start() and ".." in re.split(r"[/\\]", text):
            raise Failure(f"The value of {match[0]} would lead out of its folder.")
    path = placeholders.fill(template, values)
    if len(path) > _LONGEST_PATH or _CONTROL_CHARACTER.search(path):
        raise Failure("With its values put in, a path is too long or is not one line of text.")
    return path


def _levels_to_make(template: str, path: str) -> tuple[str, ...]:
    """Those from the first placeholder on. Above that, a missing folder is a mistake."""
    first = placeholders.PLACEHOLDER.search(template)
    if not first or not first.start():
        return ()
    parts, fixed = path.split("/"), template[: first.start()].count("/")
    return tuple("/".join(parts[: end + 1]) for end in range(fixed, len(parts)) if parts[end])
