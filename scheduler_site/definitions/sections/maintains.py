"""`maintains`: those that are SQL."""

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.sections.base import Row, Section, not_default
from scheduler_site.definitions.task.lookup import LookupContext
from tasks import access
from tasks.actions.maintains.forms import SqlMaintainForm
from tasks.models import SqlMaintain


class Maintains(Section[SqlMaintain]):
    key, noun, model = "maintains", "maintain", SqlMaintain
    keys = tuple(SqlMaintainForm.base_fields)

    def definition(self, row: Row[SqlMaintain]) -> Definition:
        return not_default(row.instance, self.keys)

    def may_compare(self, data: Definition, stored: Row[SqlMaintain], names: LookupContext) -> bool:
        name = stored.instance.name
        return any(access.is_granted(project, "maintains", name) for project in names.editable)

    def read(
        self,
        data: Definition,
        stored: Row[SqlMaintain] | None,
        names: LookupContext,
        place: ErrorPath,
    ) -> Row[SqlMaintain] | None:
        maintain = self.filled(SqlMaintainForm, data, stored, place)
        if maintain is None:
            return None
        names.planned_maintains[maintain.name] = maintain
        return Row(maintain)
