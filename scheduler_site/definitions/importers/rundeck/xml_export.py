"""Rundeck's XML export, in the shape of its YAML export.

The moves follow Rundeck's own JobsXMLCodec. A document type is refused, and with it every entity.
"""

from typing import Any
from xml.parsers import expat

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.sources import Source
from scheduler_site.definitions.parsing.files import MAX_VALUES
from scheduler_site.definitions.parsing.shapes import MAX_NESTING, quoted

#: The key of an element's text, where it has attributes too.
_TEXT = "text"


class _Element(dict[str, Any]):
    """Attributes and children by name. A name that comes again holds a list."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}

    def add(self, key: str, value: Any, line: int) -> None:
        if key not in self:
            self[key], self.lines[key] = value, line
        elif isinstance(self[key], list):
            self[key].append(value)
        else:
            self[key] = [self[key], value]

    def child(self, key: str) -> "_Element":
        """The element of that name, or an empty one that belongs to nothing."""
        value = self.get(key)
        return value if isinstance(value, _Element) else _Element(self.line)

    def children(self, key: str) -> list["_Element"]:
        value = self.get(key)
        values = value if isinstance(value, list) else [value]
        return [each for each in values if isinstance(each, _Element)]

    def take(self, key: str, source: "_Element", old_key: str = "") -> None:
        """Move a value here, with its line."""
        if (old_key := old_key or key) in source:
            self[key], self.lines[key] = source.pop(old_key), source.lines[old_key]

    def take_up(self, key: str, child: str, old_key: str) -> None:
        """Move a child's value here. What else the child holds stays, so that it gets a note."""
        self.take(key, self.child(child), old_key)

    def made(self, key: str) -> "_Element":
        if not self.get(key):
            self[key], self.lines[key] = _Element(self.line), self.line
        return self.child(key)


def line_of(container: Any, step: str | int) -> int | None:
    if isinstance(step, int):
        return getattr(container[step], "line", None)
    return container.lines.get(step)  # type: ignore[no-any-return]


def jobs_in(source: Source) -> list[Any]:
    document = _Parser(source).parse()
    name = next(iter(document))
    if name not in ("joblist", "job"):
        raise source.at(document.lines[name]).refusal(
            _("A Rundeck export starts with <joblist>, not with %s.") % quoted(f"<{name}>")
        )
    holder = document if name == "job" else document.child("joblist")
    for key in holder:
        if key not in ("job", "xmlns") and ":" not in key:
            raise source.at(holder.lines[key]).refusal(
                _("A <joblist> holds only jobs, not %s.") % quoted(key)
            )
    for job in holder.children("job"):
        _reshape_job(job)
    jobs = holder.get("job", [])
    return jobs if isinstance(jobs, list) else [jobs]


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.open: list[tuple[_Element, list[str]]] = [(_Element(1), [])]
        self.values = 0
        # The text is decoded already, so the encoding that it declares no longer applies.
        self.expat = expat.ParserCreate("utf-8")
        self.expat.buffer_text = True
        self.expat.StartDoctypeDeclHandler = self._refuse_document_type
        self.expat.StartElementHandler = self._start
        self.expat.EndElementHandler = self._end
        self.expat.CharacterDataHandler = lambda text: self.open[-1][1].append(text)
        text = source.text
        self.text = text.lstrip()
        #: XML allows nothing before its declaration, but pasted text often has blank lines there.
        self.lines_before = text.count("\n", 0, len(text) - len(self.text))

    def parse(self) -> _Element:
        try:
            self.expat.Parse(self.text.encode(errors="replace"), True)
        except expat.ExpatError as error:
            raise self.source.at(self.lines_before + error.lineno).refusal(
                _("This is not valid XML: %s.") % expat.ErrorString(error.code)
            ) from None
        return self.open[0][0]

    @property
    def line(self) -> int:
        return self.lines_before + self.expat.CurrentLineNumber

    def _refuse_document_type(self, *declared: object) -> None:
        raise self.source.at(self.line).refusal(
            _("Entities are not expanded, and Rundeck writes none. Remove the <!DOCTYPE>.")
        )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self.values += 1 + len(attributes)
        if len(self.open) > MAX_NESTING or self.values > MAX_VALUES // 2:
            raise self.source.at(self.line).refusal(
                _("The file is over %(levels)d levels deep, or has over %(values)s values.")
                % {"levels": MAX_NESTING, "values": f"{MAX_VALUES // 2:,}"}
            )
        element = _Element(self.line)
        for key, value in attributes.items():
            element.add(key, value, element.line)
        self.open.append((element, []))

    def _end(self, name: str) -> None:
        element, pieces = self.open.pop()
        text = "".join(pieces).strip()
        if element and text:
            element.add(_TEXT, text, element.line)
        self.open[-1][0].add(name, element or text, element.line)


def _reshape_job(job: _Element) -> None:
    context = job.child("context")
    job.take_up("project", "context", "project")
    options = context.child("options")
    options.pop("preserveOrder", None)
    job.take("options", options, "option")
    if not options:
        context.pop("options", None)
    for option in job.children("options"):
        option.take("enforced", option, "enforcedvalues")
        if isinstance(option.get("values"), str):
            delimiter = option.get("valuesListDelimiter")
            # Older releases join the values with commas, whatever delimiter they name.
            is_used = isinstance(delimiter, str) and delimiter and delimiter in option["values"]
            option["values"] = option["values"].split(delimiter if is_used else ",")
    job.take_up("loglimit", "logging", "limit")
    job.take_up("loglimitAction", "logging", "limitAction")
    job.take_up("loglimitStatus", "logging", "status")
    job.child("retry").take("retry", job.child("retry"), _TEXT)
    _reshape_nodes(job)
    _reshape_schedule(job.child("schedule"))
    sequence = job.child("sequence")
    sequence.take("commands", sequence, "command")
    for step in sequence.children("commands"):
        _reshape_step(step)
        _reshape_step(step.child("errorhandler"))


def _reshape_nodes(holder: _Element) -> None:
    if holder.get("dispatch"):
        holder.made("nodefilters").take("dispatch", holder)


def _reshape_schedule(schedule: _Element) -> None:
    if "day" in schedule.child("month"):
        schedule.made("dayofmonth").take("day", schedule.child("month"))
    for key in ("month", "year"):
        if list(schedule.child(key)) == [key]:
            schedule.take_up(key, key, key)


def _reshape_step(step: _Element) -> None:
    step.take("args", step, "scriptargs")
    if isinstance(step.get("scriptinterpreter"), str):
        step.take("scriptInterpreter", step, "scriptinterpreter")
    step.take_up("scriptInterpreter", "scriptinterpreter", _TEXT)
    step.take_up("interpreterArgsQuoted", "scriptinterpreter", "argsquoted")
    step.child("jobref").take_up("args", "arg", "line")
    _reshape_nodes(step.child("jobref"))
    for kind in ("node-step-plugin", "step-plugin"):
        step.take_up("type", kind, "type")
        step.take_up("configuration", kind, "configuration")
    configuration = step.child("configuration")
    for entry in configuration.children("entry"):
        if isinstance(entry.get("key"), str) and entry["key"] != "entry":
            configuration.take(entry["key"], entry, "value")
    configuration.pop("entry", None)
