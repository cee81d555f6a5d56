"""Finds on the disk what belongs to a timer: its template, its service and their drop-ins."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from scheduler_site.definitions.importers.frame.sources import read_sources
from scheduler_site.definitions.importers.systemd.unit_files import unit_files_in
from scheduler_site.definitions.importers.systemd.unit_names import UnitName, parse_unit_name
from scheduler_site.definitions.importers.systemd.units import (
    Units,
    folders_of,
    scope_of,
    service_of,
)

File = tuple[str, bytes]


class UnitFolders:
    """One search. `read` gives the content of a path, or of standard input for `-`."""

    def __init__(self, read: Callable[[str], bytes], encoding: str) -> None:
        self._read, self._encoding = read, encoding
        self._found: dict[str, bytes] = {}
        self._real_paths: set[tuple[Path, str]] = set()
        self._scopes: set[str] = set()
        self._names_in = cache(_names_in)
        self._real = cache(Path.resolve)

    def files(self, given: Sequence[str]) -> Iterator[File]:
        # A timer must be read before it is known which service it starts.
        sources = read_sources(self._timers(given), self._encoding)
        yield from list(self._found.items())
        units = Units(file for source in sources for file in unit_files_in(source))
        for scope, timer in units.timers():
            # What came on standard input may be another host's.
            if scope in self._scopes and (service := service_of(timer)):
                yield from self._parts(service, scope)

    def _timers(self, given: Sequence[str]) -> Iterator[File]:
        for name in given:
            path = Path(name)
            for each in _timers_in(path) if name != "-" and path.is_dir() else [path]:
                yield from self._given(_as_systemd_names_it(each))

    def _given(self, path: Path) -> Iterator[File]:
        unit, scope = parse_unit_name(path.name), scope_of(str(path.parent))
        if not unit or unit.kind != "timer":
            yield from self._once(path)
            return
        self._scopes.add(scope)
        if unit.instance and _has_no_text_of_its_own(path) and any(self._own(unit, scope)):
            # An empty drop-in names the instance, and notes then point into its template.
            marker = str(path.with_name(f"{unit}.d") / ".conf")
            self._found[marker] = b""
            yield marker, b""
        else:
            yield from self._once(path)
        yield from self._parts(unit, scope)

    def _own(self, unit: UnitName, scope: str) -> Iterator[Path]:
        for name in unit.file_names:
            for folder in folders_of(scope):
                if name in self._names_in(folder) and (path := Path(folder, name)).exists():
                    yield path

    def _parts(self, unit: UnitName, scope: str) -> Iterator[File]:
        if own := next(self._own(unit, scope), None):
            yield from self._once(own)
        for folder in folders_of(scope):
            for name in unit.drop_in_folders:
                if name in self._names_in(folder):
                    for path in sorted(Path(folder, name).glob("[!.]*.conf")):
                        yield from self._once(path)

    def _once(self, path: Path) -> Iterator[File]:
        # /lib is often a link to /usr/lib.
        if (real := (self._real(path.parent), path.name)) not in self._real_paths:
            self._real_paths.add(real)
            data = self._found[str(path)] = self._read(str(path))
            yield str(path), data


def _names_in(folder: str) -> set[str]:
    try:
        return {path.name for path in Path(folder).iterdir()}
    except OSError:
        return set()


def _timers_in(folder: Path) -> list[Path]:
    """Its timers, and the instances that are enabled there or have drop-ins."""
    timers = [path for path in folder.glob("*.timer") if not _is_alias(path)]
    timers += folder.glob("*.wants/*@?*.timer")
    return sorted([*timers, *(path.with_suffix("") for path in folder.glob("*@?*.timer.d"))])


def _has_no_text_of_its_own(instance: Path) -> bool:
    return (
        instance.readlink().name.endswith("@.timer")
        if instance.is_symlink()
        else not instance.exists()
    )


def _is_alias(path: Path) -> bool:
    if not path.is_symlink() or "@" in path.name:
        return False
    target = path.readlink().name
    return target != path.name and target.endswith(".timer") and (path.parent / target).exists()


def _as_systemd_names_it(path: Path) -> Path:
    """In one of systemd's folders the whole path counts: it says which others are read too."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (links must stay as they are)
    is_systemds = scope_of(str(whole.parent)).endswith(("systemd/system", "systemd/user"))
    return whole if is_systemds and str(path) != "-" else path
