"""The fifth step: who hears of the task's executions."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from reports.choices import Choices
from reports.forms import FIELDS_BY_TYPE, ReportForm
from scheduler_site.admin.wizard import offers
from scheduler_site.admin.wizard.controls import Control, Options
from scheduler_site.admin.wizard.editing import Editing, Rows, RowStart
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.errors import Path
from scheduler_site.definitions.parsing.shapes import Definition

_WORDING = ("title", "message")
_RESTRAINT = ("from_failure", "after")


class ReportRow:
    template = "wizard/rows/report.html"

    def __init__(self, editing: Editing, start: RowStart) -> None:
        self.editing, self.prefix = editing, start.prefix
        stored = start.stored or {}
        self.fields = editing.section(self.prefix, fields_of(ReportForm), stored)
        self.has_wording = bool(stored.keys() & set(_WORDING))
        self.has_restraint = bool(stored.keys() & set(_RESTRAINT))
        self._choices = Choices(editing.project, editing.user)
        self.fields["type"].show_as_chips()
        self.fields["server"].offer = self._servers
        self.fields["users"].offer = lambda: offers.named(self._choices.users)
        self.fields["maintain"].offer = self._maintains
        url = ""
        if editing.source and start.position is not None:
            url = editing.source.reports[start.position].get("url", "")
        self._url = editing.hide_secret(self.fields["url"], url)
        self.fields["url"].can_be_cleared = False

    def _servers(self) -> Options:
        names = self._choices.servers
        return [("", _("Choose one") if names else _("None is registered")), *offers.named(names)]

    def _maintains(self) -> Options:
        is_wanted = self.editing.posted and self.fields["type"].current == "maintain"
        return [("", _("Choose one")), *offers.named(self._choices.maintains if is_wanted else ())]

    @property
    def addressing(self) -> list[tuple[Control, str]]:
        """The fields that only some types have, each with those types."""
        return [
            (control, " ".join(kind for kind, keys in FIELDS_BY_TYPE.items() if key in keys))
            for key, control in self.fields.items()
            if key not in ("type", "when", *_WORDING, *_RESTRAINT)
        ]

    def read(self, path: Path) -> Definition:
        keys = FIELDS_BY_TYPE.get(self.fields["type"].current, ("type",))
        # The stored URL is found by row, since reports have no names.
        kept = {"url": self._url} if "url" in keys else {}
        return kept | self.fields.read(path, *keys)


class Reporting:
    key = "reports"
    title = gettext_lazy("Report")

    def __init__(self, editing: Editing) -> None:
        self.editing = editing
        self.rows = Rows(editing, self.key, ReportRow, editing.stored.get(self.key))

    def read(self) -> Definition:
        return {self.key: self.rows.read((self.key,))}
