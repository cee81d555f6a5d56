"""Several definition files as one document, which knows the file and line of each of its parts.

An entry whose name comes again in a later layer is merged as RFC 7386 merges JSON: mappings key
by key, while a list or a text replaces what was there, and `null` removes it.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from dueline.definition_files import MAX_FILES, Layer
from scheduler_site.definitions.document import (
    IDENTIFIERS,
    IMPORTED_KEY,
    MAX_TASKS,
    VERSION,
    top_level,
)
from scheduler_site.definitions.parsing.errors import (
    MAX_PROBLEMS,
    DefinitionError,
    ErrorPath,
    Path,
    Problem,
)
from scheduler_site.definitions.parsing.files import DefinitionFile, Size
from scheduler_site.definitions.parsing.shapes import (
    Definition,
    entries,
    entry_name,
    refuse_twin,
    yes_or_no,
)

#: Each of these alone in a mapping is a whole secret, so another of them replaces it.
_SECRET_SOURCES = ({"env"}, {"file"}, {"clear"})


class _Origin(NamedTuple):
    """Where a file gives a value."""

    file: DefinitionFile
    path: Path
    value: Any

    @property
    def line(self) -> str:
        return f"{self.file.name}:{self.file.line_of(self.path)}"


class Overlays:
    """Raises a DefinitionError with the problems of all files that cannot be read or merged."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.document: Definition = {"version": str(VERSION)}
        self._files: list[DefinitionFile] = []
        self._imported_files: set[DefinitionFile] = set()
        #: For each entry of the document, those that it was merged from. The latest comes first.
        self._origins: dict[Path, list[_Origin]] = {}
        self._positions: dict[tuple[str, str], int] = {}
        self._size = Size()
        if sum(map(len, layers)) > MAX_FILES:
            message = _("At most %s files can be applied at once.") % f"{MAX_FILES:,}"
            raise DefinitionError([Problem((), message)])
        problems: list[Problem] = []
        for layer in layers:
            first: dict[tuple[str, str], _Origin] = {}
            for name, data in layer:
                problems += self._add_file(name, data, first)
                if self._size.is_too_large or len(problems) >= MAX_PROBLEMS:
                    raise DefinitionError(problems)
        if problems:
            raise DefinitionError(problems)

    @property
    def imported(self) -> set[Path]:
        """The entries that only importers have written. An overlay by hand means what it says."""
        return {
            path
            for path, origins in self._origins.items()
            if all(each.file in self._imported_files for each in origins)
        }

    def locate(self, problem: Problem) -> Problem:
        """A problem of the merged document, in the file that gave the value at fault."""
        origins, rest = self._origins.get(problem.path[:2]), problem.path[2:]
        if not origins:
            return self._files[0].locate(problem) if len(self._files) == 1 else problem
        while rest and (deeper := _below(origins, rest[0])):
            origins, rest = deeper, rest[1:]
        latest, *earlier = origins
        message = problem.message
        if earlier:
            message += " " + _("It is merged with %s.") % ", ".join(each.line for each in earlier)
        return latest.file.locate(Problem((*latest.path, *rest), message))

    def _add_file(
        self, name: str, data: bytes, first: dict[tuple[str, str], _Origin]
    ) -> list[Problem]:
        """Returns its problems. `first` has the entries that its layer has given so far."""
        try:
            file = DefinitionFile(name, data, self._size)
        except DefinitionError as error:
            return error.problems
        self._files.append(file)
        place = ErrorPath()
        try:
            lists = top_level(file.document, place)
            if yes_or_no(lists.get(IMPORTED_KEY) or "false", place.at(IMPORTED_KEY)):
                self._imported_files.add(file)
            for key in IDENTIFIERS:
                for entry, here in entries(lists, key, place, MAX_TASKS):
                    self._add_entry(key, _Origin(file, here.path, entry), first, here)
            place.raise_problems()
        except DefinitionError as error:
            return [file.locate(problem) for problem in error.problems]
        return []

    def _add_entry(
        self, key: str, origin: _Origin, first: dict[tuple[str, str], _Origin], place: ErrorPath
    ) -> None:
        listed = self.document.setdefault(key, [])
        # An entry without a name is merged with none, and left for its form to refuse.
        name = entry_name(origin.value, IDENTIFIERS[key])
        if name and (twin := first.setdefault((key, name), origin)) is not origin:
            where = Problem(twin.path, "").place
            if twin.file is not origin.file:
                where = _("%(place)s in %(file)s") % {"place": where, "file": twin.line}
            refuse_twin(name, where, place.at(IDENTIFIERS[key]))
            return
        position = self._positions.setdefault((key, name), len(listed)) if name else len(listed)
        if position == len(listed):
            listed.append(origin.value)
        else:
            listed[position] = _merged(listed[position], origin.value)
        self._origins.setdefault((key, position), []).insert(0, origin)


def _are_merged(base: Any, overlay: Any) -> bool:
    if not (isinstance(base, dict) and isinstance(overlay, dict)):
        return False
    return not (base.keys() in _SECRET_SOURCES and overlay.keys() in _SECRET_SOURCES)


def _merged(base: Any, overlay: Any) -> Any:
    """Neither is changed, since an alias may share them. A None stays, and counts as left out."""
    if not _are_merged(base, overlay):
        return overlay
    return base | {key: _merged(base.get(key), value) for key, value in overlay.items()}


def _below(origins: list[_Origin], step: str | int) -> list[_Origin]:
    """The origins of the value that lies one step further down."""
    found = [
        _Origin(file, (*path, step), value[step])  # type: ignore[index]
        for file, path, value in origins
        if (isinstance(value, dict) and step in value)
        or (isinstance(value, list) and step in range(len(value)))
    ]
    return found[:1] + list(
        takewhile(lambda each: _are_merged(each.value, found[0].value), found[1:])
    )
