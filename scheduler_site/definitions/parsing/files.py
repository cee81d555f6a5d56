"""The definition file: YAML, of which JSON is a part.

It is built from the parser's events and not by a loader, which would recurse without bound, let
a later key overwrite an earlier one, and forget the lines. Every scalar stays the text it was.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NoReturn

import yaml
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import DefinitionError, FileProblem, Path, Problem
from scheduler_site.definitions.parsing.shapes import MAX_NESTING, quoted

MAX_BYTES = 50_000_000
#: A YAML alias counts as all the values that it expands to, as it does for MAX_BYTES.
MAX_VALUES = 2_000_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_Dumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "bool", "seq", "map")}
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_JSON_PAIR = re.compile(rb"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


@dataclass
class _Node:
    value: Any
    line: int
    anchor: str | None = None
    values: int = 1
    characters: int = 0
    #: In a mapping, the key whose value comes next.
    key: str | None = None
    #: Whether this is YAML's merge key `<<`, or a mapping whose current key is that.
    merges: bool = False
    merged: list[Any] = field(default_factory=list)


@dataclass
class Size:
    """What has been read, with aliases written out. Files that are applied together share one."""

    values: int = 0
    characters: int = 0

    @property
    def is_too_large(self) -> bool:
        return self.values > MAX_VALUES or self.characters > MAX_BYTES


class DefinitionFile:
    """A parsed file. An unreadable one raises a DefinitionError that names the file and line."""

    def __init__(self, name: str, data: bytes, size: Size | None = None) -> None:
        self.name = name
        self.document: Any = None
        #: The line of each entry, by the id of its list or mapping.
        self._lines: dict[int, dict[str | int, int]] = {}
        self._open: list[_Node] = []
        self._anchors: dict[str | None, _Node] = {}
        self._size = size or Size()
        if len(data) > MAX_BYTES:
            self._refuse(
                None, _("A definition file may have at most %d MB.") % (MAX_BYTES // 10**6)
            )
        if _JSON_START.match(data):
            data = _JSON_PAIR.sub(_as_one_escape, data)
        try:
            for event in yaml.parse(data, _Loader):
                self._take(event)
        except yaml.MarkedYAMLError as error:
            self._refuse_syntax(error, data)
        except yaml.reader.ReaderError as error:
            self._refuse(
                data.count(b"\n", 0, error.position) + 1,
                _("This is not UTF-8 text (%s). Save the file as UTF-8.") % error.reason,
            )

    def locate(self, problem: Problem) -> FileProblem:
        return FileProblem(problem.path, problem.message, self.name, self.line_of(problem.path))

    def line_of(self, path: Path) -> int | None:
        """The line of the last step of the path that the file has."""
        line, value = None, self.document
        for step in path:
            if not isinstance(value, list | dict) or step not in self._lines.get(id(value), {}):
                break
            line, value = self._lines[id(value)][step], value[step]  # type: ignore[index]
        return line

    def line_in(self, container: object, step: str | int) -> int | None:
        """The line of a key or a position in one of the document's mappings or lists."""
        return self._lines[id(container)].get(step)

    def _take(self, event: Any) -> None:
        line = event.start_mark.line + 1
        if getattr(event, "tag", None) and event.tag not in _PLAIN_TAGS:
            self._refuse(line, _("A value that starts with “!” needs quotes around it."))
        if isinstance(event, yaml.ScalarEvent):
            is_null = event.value == "null" and event.implicit[0]
            node = _Node(None if is_null else event.value, line, event.anchor, 1, len(event.value))
            node.merges = event.value == "<<" and event.implicit[0]
            self._count(node, line)
            self._add(node)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) >= MAX_NESTING:
                self._refuse(line, _("This is nested more than %d levels deep.") % MAX_NESTING)
            node = _Node(
                {} if isinstance(event, yaml.MappingStartEvent) else [], line, event.anchor
            )
            self._count(node, line)
            self._lines[id(node.value)] = {}
            self._open.append(node)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._add(self._merge(self._open.pop()))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self._refuse(line, _("No complete value above has the anchor &%s.") % event.anchor)
            named = self._anchors[event.anchor]
            self._count(named, line)
            self._add(_Node(named.value, line, None, named.values, named.characters))

    def _count(self, node: _Node, line: int) -> None:
        self._size.values += node.values
        self._size.characters += node.characters
        if self._size.is_too_large:
            self._refuse(
                line,
                _("With aliases written out, the input is over %(values)s values or %(size)d MB.")
                % {"values": f"{MAX_VALUES:,}", "size": MAX_BYTES // 10**6},
            )

    def _add(self, node: _Node) -> None:
        if node.anchor:
            self._anchors[node.anchor] = node
        if not self._open:
            if self.document and node.value:
                self._refuse(node.line, _("A second document starts here. Give only one."))
            self.document = self.document or node.value
            return
        parent = self._open[-1]
        parent.values += node.values
        parent.characters += node.characters
        lines = self._lines[id(parent.value)]
        if isinstance(parent.value, list):
            lines[len(parent.value)] = node.line
            parent.value.append(node.value)
        elif parent.merges:
            parent.merged += node.value if isinstance(node.value, list) else [node.value]
            parent.merges = False
        elif parent.key is not None:
            parent.value[parent.key], parent.key = node.value, None
        elif not isinstance(node.value, str):
            self._refuse(node.line, _("A key must be text. Does a “{” need quotes around it?"))
        elif node.value in parent.value:
            self._refuse(
                node.line,
                _("The key %(key)s is given twice, first on line %(line)d.")
                % {"key": quoted(node.value), "line": lines[node.value]},
            )
        elif node.merges:
            parent.merges = True
        else:
            parent.key, lines[node.value] = node.value, node.line

    def _merge(self, node: _Node) -> _Node:
        for other in node.merged:
            if not isinstance(other, dict):
                self._refuse(node.line, _("“<<” takes a mapping, or a list of them."))
            for key in [key for key in other if key not in node.value]:
                node.value[key] = other[key]
                self._lines[id(node.value)][key] = self._lines[id(other)][key]
        return node

    def _refuse_syntax(self, error: yaml.MarkedYAMLError, data: bytes) -> NoReturn:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = _("This is not valid YAML: %s.") % " ".join(
            filter(None, [error.problem, error.context])
        )
        if error.context_mark and error.context_mark.line + 1 != line:
            message += " " + _("That began on line %d.") % (error.context_mark.line + 1)
        # The parser may report the line after the mistake, so look at the previous one too.
        typed = b"\n".join(data.split(b"\n", line)[max(line - 2, 0) : line])
        if re.search(rb"(?m)^ *\t|\xc2\xa0", typed):
            message += " " + _("Use plain spaces, not tabs or non-breaking spaces.")
        elif b"```" in typed:
            message += " " + _("Remove the lines with ```.")
        elif re.match(rb"\s*/[/*]", data):
            message += " " + _("Remove the comment on top, or start each of its lines with #.")
        elif "mapping values" in str(error.problem):
            message += " " + _("Check the indentation, and put quotes around a text with “: ”.")
        self._refuse(line, message)

    def _refuse(self, line: int | None, message: str) -> NoReturn:
        raise DefinitionError([FileProblem((), message, self.name, line)])


def _as_one_escape(match: re.Match[bytes]) -> bytes:
    """Join a surrogate pair, as JSON writes an emoji, into one escape that YAML accepts."""
    if not match[1]:
        return match[0]
    return b"\\U%08x" % ord(
        bytes.fromhex(match[1][2:6].decode() + match[1][8:].decode()).decode("utf-16-be")
    )


class _DefinitionDumper(_Dumper):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    # YAML takes these three for line breaks, and would read them back as "\n".
    style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", str.__str__(text), style)


_DefinitionDumper.add_representer(str, _represent_text)
_DefinitionDumper.add_multi_representer(str, _represent_text)


def as_yaml(value: Any) -> str:
    dumper: Any = _DefinitionDumper
    return str(yaml.dump(value, Dumper=dumper, sort_keys=False, allow_unicode=True, width=2**30))
