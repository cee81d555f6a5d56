"""All that the statements define, once their updates and deletions have been played."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported
from scheduler_site.definitions.importers.jil.jobs import JilJob
from scheduler_site.definitions.importers.jil.statements import Attribute, Statement
from scheduler_site.definitions.parsing.shapes import listed, quoted

#: The attributes that are carried over, of what is no job.
_CARRIED = {
    "machine": ("node_name", "type", "machine"),
    "resource": ("amount", "res_type", "description"),
    "global": ("value",),
}


@dataclass
class Estate:
    imported: Imported
    #: By their names in JIL. A job that is left out is taken from here.
    jobs: dict[str, JilJob] = field(default_factory=dict)
    #: Jobs, machines, resources, globals and calendars, each by name.
    defined: defaultdict[str, dict[str, Statement]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    #: The globals that a job's parameter stands for.
    used_globals: set[str] = field(default_factory=set)

    def setting(self, kind: str, name: str, key: str) -> Attribute | None:
        """An attribute of a machine, a resource or a global, if the files define that."""
        statement = self.defined[kind].get(name)
        given = statement.attributes if statement else ()
        return next((each for each in reversed(given) if each.key == key and each.value), None)


def read_estate(statements: Iterable[Statement], imported: Imported) -> Estate:
    estate = Estate(imported)
    refused = [found for statement in statements if (found := _play(statement, estate))]
    for name, statement in estate.defined.pop("job", {}).items():
        jil = estate.jobs[name] = JilJob(imported.add_job(name, statement.head.place))
        for attribute in statement.attributes:
            jil.attributes.setdefault(attribute.key, []).append(attribute)
        _note_unread_lines(jil, statement)
    # These come last, so that they take no name from a job that is imported.
    for head, why in refused:
        job = imported.add_job(head.value, head.place)
        job.notes.clear()
        job.leave_out(head.place, why)
    for kind, carried in _CARRIED.items():
        for statement in estate.defined[kind].values():
            _note_others(statement, carried, imported)
    return estate


def _play(statement: Statement, estate: Estate) -> tuple[Attribute, str] | None:
    """Returns the head of a job that cannot be imported, and why."""
    head, imported = statement.head, estate.imported
    verb, _mark, kind = head.key.partition("_")
    if head.key == "calendar":
        verb, kind = "insert", "calendar"
    defined, why = estate.defined["job" if kind == "box" else kind], ""
    if not head.key:
        if statement.attributes:
            text = _("This stands before the first statement, and is passed over. Check it.")
            imported.note(statement.attributes[0].place, text)
    elif verb == "delete":
        if not defined.pop(head.value, None) or kind == "box":
            text = _("%(key)s deletes nothing in Dueline. Remove %(name)s yourself if need be.")
            imported.note(head.place, text % {"key": head.key, "name": quoted(head.value)})
    elif verb not in ("insert", "update") or kind not in (*_CARRIED, "job", "calendar"):
        imported.note(head.place, _no_counterpart(head))
    else:
        why = _define(statement, verb, defined)
    if why and kind != "job":
        imported.note(head.place, _("Not imported. %s") % why)
    return (head, why) if why and kind == "job" else None


def _define(statement: Statement, verb: str, defined: dict[str, Statement]) -> str:
    """Insert or update. Returns why that is not possible."""
    head = statement.head
    known = defined.get(head.value)
    if not head.value:
        return _("It has no name. Write one after “%s:”.") % head.key
    if verb == "insert" and known:
        text = _("%(name)s is defined already, at %(place)s. Keep only one.")
        return text % {"name": quoted(head.value), "place": known.head.place}
    if verb == "insert":
        defined[head.value] = statement
    elif known:
        _update(known, statement)
    else:
        return _("%s gives only what changes. Export the whole definition.") % head.key
    return ""


def _update(statement: Statement, update: Statement) -> None:
    changed = {each.key for each in update.attributes if each.key}
    kept = [each for each in statement.attributes if each.key not in changed]
    # In an update, NULL takes an attribute away.
    statement.attributes = kept + [each for each in update.attributes if each.written != "NULL"]


def _no_counterpart(head: Attribute) -> str:
    if head.key.endswith("_calendar") or head.key == "cycle":
        text = _(
            "The rules of %(name)s are not imported. Export its dates as a standard calendar, or "
            "give its jobs a schedule by “day” or “workday”."
        )
    else:
        text = _("%(key)s %(name)s has no counterpart. Check whether a job depends on it.")
    return text % {"key": head.key[:100], "name": quoted(head.value)}


def _note_unread_lines(jil: JilJob, statement: Statement) -> None:
    """Such a line may be the rest of a command, or a machine that lacks its colon."""
    if not jil.attributes.pop("", None):
        return
    text = _("This line is no “key: value”, and cannot be read. Correct it and import again.")
    before = statement.head
    for attribute in statement.attributes:
        if not attribute.key and before.key:
            has_words = any(character.isalnum() for character in attribute.written)
            if has_words and (before.key == "command" or "machine" not in jil.attributes):
                jil.is_doubtful = True
            (jil.job.warn if has_words else jil.job.remark)(attribute.place, text)
        before = attribute


def _note_others(statement: Statement, carried: tuple[str, ...], imported: Imported) -> None:
    others = [each for each in statement.attributes if each.key not in carried and each.value]
    if others:
        keys = list(dict.fromkeys(each.key[:100] or _("a line without a key") for each in others))
        text = _("Of %(name)s, this is left out: %(keys)s. Check whether its jobs depend on it.")
        imported.note(
            others[0].place, text % {"name": quoted(statement.head.value), "keys": listed(keys)}
        )
