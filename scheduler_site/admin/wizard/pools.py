"""The pools that a task uses, and its share of each."""

from django import forms
from django.utils.translation import gettext as _

from scheduler_site.admin.wizard import offers
from scheduler_site.admin.wizard.editing import Editing, Rows, RowStart
from scheduler_site.definitions.parsing.errors import Path
from scheduler_site.definitions.parsing.shapes import Definition


class ShareRow:
    """Its stored entry is the pool's name and the share."""

    template = "wizard/rows/share.html"

    def __init__(self, editing: Editing, start: RowStart) -> None:
        self.editing = editing
        fields: dict[str, forms.Field] = {
            "pool": forms.CharField(label=_("Pool"), widget=forms.Select),
            "share": forms.CharField(label=_("Share"), initial="1"),
        }
        stored = dict(zip(fields, start.stored or (), strict=False))
        self.fields = editing.section(start.prefix, fields, stored)
        self.fields["pool"].offer = offers.pools

    def read(self, path: Path) -> str | None:
        """As text, since a mapping would silently keep only the last of two rows for one pool."""
        pool, share = self.fields["pool"], self.fields["share"]
        self.editing.places[(*path[:-1], pool.value)] = share.name
        return f"{pool.value}: {share.value}" if pool.value else None


class Shares:
    key = "uses"

    def __init__(self, editing: Editing) -> None:
        self.rows = Rows(editing, self.key, ShareRow, [*editing.own.get(self.key, {}).items()])

    def read(self) -> Definition:
        return {self.key: self.rows.read((self.key,))}
