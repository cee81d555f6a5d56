"""Puts each unit together from its file or its template's, and its drop-ins."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError

from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.importers.systemd.unit_files import Setting, UnitFile
from scheduler_site.definitions.importers.systemd.unit_names import UnitName, parse_unit_name
from scheduler_site.definitions.importers.systemd.words import Specifiers

#: Where systemd's own folders lie, the strongest first. It reads them as a whole.
_SEARCH_PATH = ("/etc/", "/run/", "/usr/local/lib/", "/usr/lib/", "/lib/")
#: By scope. Any other scope is a normalised path, which never starts like these.
_SEARCHED = {
    f"./systemd/{manager}": [f"{start}systemd/{manager}" for start in _SEARCH_PATH]
    for manager in ("system", "user")
}


@dataclass
class Unit:
    name: UnitName
    #: That of its own file.
    scope: str
    place: Place
    settings: list[Setting]
    #: The files that it is made of, its own first.
    files: list[UnitFile]
    _by_key: dict[tuple[str, str], list[Setting]] = field(default_factory=dict)
    _asked: set[tuple[str, str]] = field(default_factory=set)

    def __post_init__(self) -> None:
        for setting in self.settings:
            self._by_key.setdefault((setting.section, setting.key), []).append(setting)

    def all(self, section: str, *keys: str) -> list[Setting]:
        """The entries of one list, to which each key adds. An empty value empties it."""
        self._asked.update((section, key) for key in keys)
        if len(keys) == 1:
            found = self._by_key.get((section, keys[0]), [])
        else:
            found = [it for it in self.settings if it.key in keys and it.section == section]
        emptied = [at for at, setting in enumerate(found) if not setting.value]
        return found[emptied[-1] + 1 :] if emptied else found

    def last(self, section: str, *keys: str) -> Setting | None:
        return next(reversed(self.all(section, *keys)), None)

    def is_on(self, section: str, key: str) -> Setting | None:
        setting = self.last(section, key)
        is_on = setting and setting.value.lower() in ("1", "yes", "y", "true", "t", "on")
        return setting if is_on else None

    def has(self, section: str, key: str) -> bool:
        """Unlike the others, this leaves the setting unread."""
        return (section, key) in self._by_key

    def unread(self) -> Iterator[Setting]:
        """The settings that are in force and that nobody has asked for."""
        for (section, key), settings in self._by_key.items():
            if (section, key) not in self._asked:
                # An empty value can be a setting too, such as a list of no capabilities.
                yield from self.all(section, key) or settings[-1:]


class Units:
    """Units are kept apart by their scope: the folder, or all those that one systemd reads."""

    def __init__(self, files: Iterable[UnitFile]) -> None:
        self._files: dict[str, dict[str, UnitFile]] = defaultdict(dict)
        self._drop_ins: dict[tuple[str, str], dict[str, UnitFile]] = defaultdict(dict)
        self._timers: dict[tuple[str, UnitName], None] = {}
        for file in sorted(files, key=_weakness):
            self._add(file)

    def _add(self, file: UnitFile) -> None:
        folder, name = posixpath.split(file.path)
        if name.endswith(".conf") and folder.endswith(".d"):
            folder, holder = posixpath.split(folder)
            self._drop_ins[scope_of(folder), holder].setdefault(name, file)
            unit = parse_unit_name(holder.removesuffix(".d"))
            # A drop-in is often the only file that names an instance.
            unit = unit if unit and unit.instance else None
        elif unit := parse_unit_name(name):
            self._files[name].setdefault(scope_of(folder), file)
        if unit and unit.kind == "timer":
            self._timers[scope_of(folder), unit] = None

    def timers(self) -> Iterator[tuple[str, Unit]]:
        """Each with its scope. A template counts only if none of its instances is there."""
        in_use = {(scope, name.prefix) for scope, name in self._timers if name.instance}
        for scope, name in self._timers:
            is_covered = name.is_template and (scope, name.prefix) in in_use
            if not is_covered and (timer := self.find(name, scope)):
                yield scope, timer

    def find(self, name: UnitName, scope: str) -> Unit | None:
        """In this scope or, failing that, in the only other that has it."""
        candidates = [self._files.get(file_name, {}) for file_name in name.file_names]
        found = [(scope, files[scope]) for files in candidates if scope in files]
        found += [next(iter(files.items())) for files in candidates if len(files) == 1]
        if not found:
            return None
        its_scope, own = found[0]
        drop_ins: dict[str, UnitFile] = {}
        for folder in reversed(name.drop_in_folders):
            for where in (its_scope, scope):
                drop_ins |= self._drop_ins.get((where, folder), {})
        files = [own, *(drop_ins[key] for key in sorted(drop_ins))]
        return Unit(
            name, its_scope, own.place, [it for file in files for it in file.settings], files
        )


def service_of(timer: Unit) -> UnitName | None:
    """None if the timer starts something else. Unlike other settings, the first `Unit=` counts."""
    named = timer.all("Timer", "Unit")
    try:
        return timer.name.service(
            Specifiers(timer.name, False).text(named[0].value) if named else ""
        )
    except ValidationError:
        return None


def scope_of(folder: str) -> str:
    if folder.endswith(".wants"):
        folder = posixpath.dirname(folder)
    for scope, folders in _SEARCHED.items():
        if folder in folders:
            return scope
    return posixpath.normpath(folder)


def folders_of(scope: str) -> list[str]:
    return _SEARCHED.get(scope) or [scope]


def is_for_a_user(scope: str) -> bool:
    return scope.endswith("systemd/user")


def _weakness(file: UnitFile) -> int:
    ranks = (rank for rank, start in enumerate(_SEARCH_PATH) if file.path.startswith(start))
    return next(ranks, 0)
