"""The syntax of a unit file or a drop-in, as systemd.syntax(7) describes it.

configparser cannot read it: keys repeat, and a comment may interrupt a continued line.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scheduler_site.definitions.importers.frame.sources import Place, Source

#: What `systemctl cat` prints above each file.
_HEADING = re.compile(r"^# (/[^\s]+\.(?:timer|service|conf))$", re.MULTILINE)
_SUFFIXES = (".timer", ".service", ".conf")


class Setting(NamedTuple):
    section: str
    #: Empty for a line that is no assignment. `value` is then the line.
    key: str
    value: str
    place: Place


class UnitFile(NamedTuple):
    #: It gives the unit's name, or the unit that a drop-in belongs to.
    path: str
    place: Place
    settings: list[Setting]


def unit_files_in(source: Source) -> list[UnitFile]:
    """The file itself, or those that `systemctl cat` has printed into it."""
    # Windows hides the extension that Notepad adds.
    path = source.name.replace("\\x", "\0").replace("\\", "/").replace("\0", "\\x")
    path = path.removesuffix(".txt")
    _before, *parts = pieces = _HEADING.split(source.text)
    if path.endswith(_SUFFIXES) or not parts:
        return [UnitFile(path, source.at(), list(_settings(source, source.text, 1)))]
    files, line = [], pieces[0].count("\n") + 1
    for path, text in zip(parts[::2], parts[1::2], strict=True):
        files.append(UnitFile(path, source.at(line), list(_settings(source, text, line))))
        line += text.count("\n")
    return files


def _settings(source: Source, text: str, first_line: int) -> Iterator[Setting]:
    section = ""
    for number, line in _joined_lines(text, first_line):
        key, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif equals and key:
            yield Setting(section, key.strip(" \t"), value.strip(" \t"), source.at(number))
        elif line:
            yield Setting(section, "", line, source.at(number))


def _joined_lines(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    start = first_line
    for number, line in enumerate([*text.split("\n"), ""], first_line):
        if line.lstrip(" \t").startswith(("#", ";")):
            continue
        if not parts:
            start = number
        if (len(line) - len(line.rstrip("\\"))) % 2:
            parts.append(line[:-1])
        else:
            yield start, " ".join([*parts, line]).strip(" \t")
            parts = []
