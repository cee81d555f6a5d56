"""A task's `approval`: who must approve each execution, and how soon."""

import copy

from django.utils.translation import gettext as _

from scheduler_site.admin.wizard.editing import Editing
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.shapes import Definition, listed
from scheduler_site.definitions.task.approval import NO_APPROVAL, ApprovalForm, approvers_on_offer
from tasks.models.approval import APPROVAL
from tasks.models.project import is_administrator


class ApprovalSettings:
    def __init__(self, editing: Editing) -> None:
        self.editing = editing
        self.stored = editing.own.get(APPROVAL, {})
        fields = copy.deepcopy(fields_of(ApprovalForm))
        offered = approvers_on_offer(editing.project, is_administrator(editing.user))
        names = listed([*sorted(offered["groups"]), *sorted(offered["users"])])
        fields["by"].help_text = _("Groups or users, parted by commas, such as: %s.") % names
        self.fields = editing.section(APPROVAL, fields, self.stored)

    def read(self) -> Definition:
        self.editing.places[APPROVAL,] = self.fields["by"].name
        # Left out, an approval would be kept.
        return {APPROVAL: self.fields.read((APPROVAL,)) or (NO_APPROVAL if self.stored else "")}
