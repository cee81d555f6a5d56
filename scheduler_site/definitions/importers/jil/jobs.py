"""A job's attributes. Each is taken once, so that those which nobody took can be noted."""

import re
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.importers.jil.statements import Attribute
from scheduler_site.definitions.parsing.shapes import quoted

_YES, _NO = ("1", "y", "yes", "true"), ("0", "n", "no", "false")
#: A job whose attribute of these is lost says so in its description.
_TIMING_AND_PLACE = re.compile(
    r"machine|condition|box_name|date_conditions|days_of_week|start_\w+|\w+_calendar|timezone"
    r"|run_window"
)


@dataclass(eq=False)
class JilJob:
    job: Job
    #: Those that have not been taken, by key. A key may repeat.
    attributes: dict[str, list[Attribute]] = field(default_factory=dict)
    is_box: bool = False
    #: The box that it is a member of.
    box: "JilJob | None" = None
    #: Whether it may launch itself, as it names no box.
    is_on_its_own: bool = True
    #: Whether a line that cannot be read may hold part of its command, or its machine.
    is_doubtful: bool = False

    def take_all(self, key: str) -> list[Attribute]:
        return [each for each in self.attributes.pop(key, ()) if each.value]

    def take(self, key: str) -> Attribute | None:
        """The last with this key, unless that is blank, as `autorep` prints an unset one."""
        if key not in self.attributes:
            return None
        *earlier, last = self.attributes.pop(key)
        for each in earlier:
            if each.value not in ("", last.value):
                text = _("%(key)s is given again on line %(line)d, which counts. Check that.")
                self._drop(each, text % {"key": key, "line": last.place.line})
        return last if last.value else None

    def switch(self, key: str) -> tuple[Attribute | None, bool]:
        """The attribute if it can be read, and whether it is on."""
        attribute = self.take(key)
        if attribute and attribute.value.lower() not in (*_YES, *_NO):
            self.unreadable(attribute, _("1 or 0"))
            attribute = None
        return attribute, bool(attribute and attribute.value.lower() in _YES)

    def number(self, key: str, highest: int) -> tuple[Attribute, int] | None:
        """None for 0 too, which turns each of these off."""
        attribute = self.take(key)
        if attribute is None:
            return None
        if not re.fullmatch("[0-9]{1,9}", attribute.value) or int(attribute.value) > highest:
            self.unreadable(attribute, _("a number from 0 to %d") % highest)
            return None
        return (attribute, int(attribute.value)) if int(attribute.value) else None

    def unreadable(self, attribute: Attribute, expected: str) -> None:
        text = _("%(key)s is left out: %(value)s is not %(expected)s. Correct it and import again.")
        words = {"key": attribute.key, "value": quoted(attribute.value), "expected": expected}
        self._drop(attribute, text % words)

    def _drop(self, attribute: Attribute, text: str) -> None:
        note = self.job.warn if _TIMING_AND_PLACE.fullmatch(attribute.key) else self.job.lose
        note(attribute.place, text)

    def wait_for(self, task: str) -> None:
        waits = self.job.task.setdefault("waits_for", [])
        waits += [] if task in waits else [task]

    def hold_back(self, place: Place, why: str, imported: Imported) -> None:
        """For a limit on its start that no wait can express. Too late is better than too early."""
        stand_in = imported.stand_in_for(_("start of %s") % self.job.name)
        self.wait_for(stand_in)
        self.job.warn(place, f"{why} {_('Until then it waits for %s.') % quoted(stand_in)}")

    @property
    def with_its_boxes(self) -> "list[JilJob]":
        """Itself, and then each box around it."""
        return [self, *self.box.with_its_boxes] if self.box else [self]

    @property
    def outermost(self) -> "JilJob":
        return self.with_its_boxes[-1]


def is_off(attribute: Attribute) -> bool:
    return attribute.value.lower() in ("", *_NO)


def words_of(attribute: Attribute) -> list[str]:
    """The entries of a list such as `"10:00, 11:00"`, whose quotes may also be each entry's."""
    return re.findall(r"""[^\s,;"'“”]+""", attribute.value)
