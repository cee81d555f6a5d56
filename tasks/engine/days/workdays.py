"""The calendar in which an execution's date parameters count workdays."""

from collections.abc import Collection

from calendars.days import Days, load_days
from tasks import values
from tasks.models import Execution, Parameter
from tasks.runtime.resolution import parameters_of, source_text
from tasks.runtime.spec import ClaimedAttempt, RunSpec

_DATE_TYPES = (Parameter.Type.DATE.value, Parameter.Type.DATETIME.value)


def are_counted(attempt: ClaimedAttempt, spec: RunSpec) -> bool:
    return any(
        each.type in _DATE_TYPES and values.counts_workdays(source_text(each, attempt)[0])
        for each in parameters_of(spec, attempt)
    )


def calendars_of(execution_ids: Collection[int]) -> dict[int, Days]:
    """By execution: its task's calendar, else that of its nearest ancestor that has one."""
    if not execution_ids:
        return {}
    rows = Execution.objects.filter(pk__in=execution_ids).only("lineage")
    chains = {row.pk: [row.pk, *reversed(row.ancestor_ids)] for row in rows}
    involved = Execution.objects.filter(pk__in={pk for chain in chains.values() for pk in chain})
    calendar_ids = dict(involved.values_list("pk", "task__calendar"))
    days = load_days(calendar_ids.values())
    own = {pk: days[calendar] for pk, calendar in calendar_ids.items() if calendar in days}
    return {
        pk: next((own[each] for each in chain if each in own), Days())
        for pk, chain in chains.items()
    }
