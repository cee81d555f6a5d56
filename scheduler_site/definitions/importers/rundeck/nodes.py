"""A node filter, as the servers that a job runs on.

An export holds no nodes, so only a filter by name can be followed. Any other becomes a pattern
that matches no server: the job then fails, and never runs on the worker's host instead.
"""

import re
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.rundeck.context import NODE_NAME
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.parsing.fields import MAX_NAME
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from tasks.models.fan_out import MAX_FAN_OUT

_NAME = re.compile(r"\w[\w.@-]*")
_TERM = re.compile(r"""(?:(!?[\w.-]++:)\s*+)?("[^"]*+"|'[^']*+'|\S++)""")
_OF_A_PATTERN = re.compile(r"\.[*+]?|\\[.d-]|\[\w(?:-?\w)*+\]|[\w@-]")
_AS_GLOB = {".*": "*", ".+": "?*", ".": "?", r"\.": ".", r"\-": "-", r"\d": "[0-9]"}


@dataclass(frozen=True)
class Nodes:
    #: Each node's name with its server's, which is "" for the worker's own host.
    named: tuple[tuple[str, str], ...] = (("", ""),)
    #: A pattern of servers' names, instead.
    pattern: str = ""
    at_once: int = 1
    keeps_going: bool = False

    @property
    def are_several(self) -> bool:
        return bool(self.pattern) or len(self.named) > 1

    @property
    def for_each(self) -> Definition:
        limit = {} if self.keeps_going else {"stop_after_failures": 1}
        return {"servers": self.pattern, "as": NODE_NAME, "at_once": self.at_once, **limit}


def has_filter(filters: Entry) -> bool:
    return any(key in filters.names for key in ("filter", "include", "exclude"))


def filter_text(filters: Entry) -> str:
    """Old exports have `include` and `exclude` instead."""
    terms = [filters["filter"].text]
    for key, sign in (("include", ""), ("exclude", "!")):
        terms += [f"{sign}{name}: {filters[key][name].text}" for name in filters[key].names]
    return " ".join(filter(None, terms))


def read_nodes(
    filters: Entry, dispatch: Entry, job: Job, imported: Imported, are_selected: bool = True
) -> Nodes:
    filters.accept("excludeprecedence")
    if not has_filter(filters):
        filters.accept("dispatch")
        return Nodes()
    text, place = filter_text(filters), filters["filter"].place
    values = _names_in(text)
    if excluded := filters["filterExclude"].text:
        text, values = f"{text} !({excluded})", []
    if len(values) == 1 and all(map(_NAME.fullmatch, values[0].split("|"))):
        values = values[0].split("|")
    are_names = bool(values) and all(map(_NAME.fullmatch, values))
    pattern = _glob_of(values[0]) if len(values) == 1 else ""
    if not are_selected:
        job.warn(
            place,
            _(
                "Its nodes were picked at each launch, from %s. It fails until its for_each "
                "names the servers to run on."
            )
            % quoted(text),
        )
        nodes = _unknown(text)
    elif are_names:
        nodes = Nodes(
            tuple((name, imported.server_for(name, place)) for name in dict.fromkeys(values))
        )
        nodes = replace(nodes, pattern=_glob_of_all([server for _name, server in nodes.named]))
        if nodes.pattern:
            job.remark(
                place,
                _("It passes over each server of %s that is inactive. Activate them all first.")
                % quoted(nodes.pattern),
            )
    elif pattern:
        job.warn(
            place,
            _(
                "The export lists no nodes. It runs on the active SSH servers that match %s: add "
                "the nodes under their names, and see that no other server matches."
            )
            % quoted(pattern),
        )
        nodes = Nodes(pattern=pattern)
    else:
        job.warn(
            place,
            _(
                "The node filter %s cannot be followed. It fails until you add the nodes as SSH "
                "servers, and give its for_each a pattern of their names."
            )
            % quoted(text),
        )
        nodes = _unknown(text)
    if nodes.are_several:
        return _dispatched(nodes, dispatch, job)
    filters.accept("dispatch")
    return nodes


def _unknown(text: str) -> Nodes:
    shown = " ".join(re.sub(r"[^\w:.,+!-]", " ", text).split())
    return Nodes(pattern=f"(nodes of {shown[: MAX_NAME // 2]})")


def _names_in(text: str) -> list[str]:
    """The values of a filter that asks for nothing but names. A bare value is a name."""
    values = []
    for attribute, value in _TERM.findall(text):
        if attribute not in ("", "name:", "nodename:"):
            return []
        values += [each.strip() for each in value.strip("\"'").split(",") if each.strip()]
    return values


def _glob_of(expression: str) -> str:
    expression = expression.removeprefix("^").removesuffix("$")
    pieces = _OF_A_PATTERN.findall(expression) if len(expression) < MAX_NAME // 3 else []
    return "".join(_AS_GLOB.get(each, each) for each in pieces) * ("".join(pieces) == expression)


def _glob_of_all(names: list[str]) -> str:
    """Such as web[12], if these names differ in one character. It matches no other name."""
    if len(names) < 2 or len(set(map(len, names))) > 1:
        return ""
    columns = ["".join(sorted(set(column))) for column in zip(*names, strict=True)]
    differing = [column for column in columns if len(column) > 1]
    if len(differing) != 1 or not differing[0].isalnum():
        return ""
    glob = "".join(f"[{column}]" if len(column) > 1 else column for column in columns)
    return glob if len(glob) <= MAX_NAME else ""


def _dispatched(nodes: Nodes, dispatch: Entry, job: Job) -> Nodes:
    threads = dispatch["threadcount"]
    at_once = threads.number(MAX_FAN_OUT) or 1
    is_listed = not nodes.pattern
    if threads and not threads.number(MAX_FAN_OUT):
        job.lose(
            threads.place,
            _("The thread count %s is no number, so it takes one node at a time. Set at_once.")
            % quoted(threads.text),
        )
    elif is_listed and 1 < at_once < len(nodes.named):
        job.lose(
            threads.place,
            _("It takes one node at a time, not %d. For more, use a parallel group and a pool.")
            % at_once,
        )
        at_once = 1
    is_descending = dispatch["rankOrder"].text == "descending"
    if dispatch["rankAttribute"] or (is_descending and not is_listed):
        job.warn(
            dispatch["rankAttribute" if dispatch["rankAttribute"] else "rankOrder"].place,
            _("Its nodes are taken in the order of their names. Name the servers to suit."),
        )
    if dispatch["successOnEmptyNodeFilter"].is_true() and not nodes.named[0][0]:
        job.lose(
            dispatch["successOnEmptyNodeFilter"].place,
            _("It fails when no server matches. Pause it while there is none."),
        )
    # This ranks exclusions, and a filter with one is not followed.
    dispatch.accept("excludePrecedence")
    return replace(
        nodes,
        named=tuple(sorted(nodes.named, reverse=is_descending)),
        at_once=at_once,
        keeps_going=dispatch["keepgoing"].is_true(),
    )
