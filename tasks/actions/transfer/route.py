"""Where one attempt's files come from and go to, with the placeholders filled in."""

import glob
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from dueline import Context, Failure, Server
from dueline.action import Settings
from servers.folders import name_matcher
from tasks import placeholders
from tasks.actions.transfer.form import PATH_FIELDS, folder_clash
from tasks.actions.transfer.found_file import as_the_watch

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
    def login(self) -> object:
        """The same after the server is renamed, or gets a new password."""
        return self.server and (self.server.host, self.server.port, self.server.user)

    @property
    def identity(self) -> list[object]:
        return [self.login, posixpath.normpath(self.path)]


@dataclass(frozen=True)
class Route:
    source: Folder
    #: The last part of `from`.
    name: str
    has_wildcard: bool
    matches: Callable[[str], bool]
    target: Folder
    #: For `after: move`.
    archive: Folder | None


def route_of(settings: Settings, context: Context) -> Route:
    values = placeholders.values_of(context)
    paths = {key: _filled(settings.get(key) or "", values, context) for key in PATH_FIELDS}
    here, there = context.servers.get("from_server"), context.servers.get("to_server")
    if here and context.file and "DUELINE_FILE" in placeholders.names_in(settings["from"]):
        here = as_the_watch(here, context)
    folder, name = posixpath.split(paths["from"])
    if name in ("", ".", ".."):
        raise Failure("With its values put in, `from` does not end in a file's name.")
    # A wildcard in a value stands for itself.
    pattern = posixpath.basename(placeholders.fill(settings["from"], values, glob.escape))
    if clash := folder_clash(folder, paths["to"], paths["move_to"], here == there):
        raise Failure(str(clash[1]))
    has_wildcard = pattern != glob.escape(name)
    archive = None
    if settings.get("after") == "move":
        levels = _levels_to_make(settings["move_to"], paths["move_to"]) or (paths["move_to"],)
        archive = Folder(here, paths["move_to"], levels)
    return Route(
        Folder(here, folder or "."),
        name,
        has_wildcard,
        name_matcher(pattern, "") if has_wildcard else name.__eq__,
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
    path = placeholders.fill(template, values)
    # Counted in the whole path, since a dot of a value may join the next one's, or the template's.
    start_only = placeholders.PLACEHOLDER.sub(lambda m: "x" if m.start() else m[0], template)
    if _steps_up(path) > _steps_up(placeholders.fill(start_only, values)):
        raise Failure("With its values put in, a path would lead out of its folder.")
    if len(path) > _LONGEST_PATH or _CONTROL_CHARACTER.search(path):
        raise Failure("With its values put in, a path is too long or is not one line of text.")
    return path


def _steps_up(path: str) -> int:
    return re.split(r"[/\\]", path).count("..")


def _levels_to_make(template: str, path: str) -> tuple[str, ...]:
    """The folders from the first placeholder on. Above that, a missing folder is a mistake."""
    first = placeholders.PLACEHOLDER.search(template)
    if not first or not first.start():
        return ()
    parts, fixed = path.split("/"), template[: first.start()].count("/")
    return tuple("/".join(parts[: end + 1]) for end in range(fixed, len(parts)) if parts[end])
