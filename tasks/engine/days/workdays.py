"""Whether an execution's date parameters count workdays, and so need its calendar."""

from tasks import values
from tasks.models import Parameter
from tasks.runtime.resolution import parameters_of, source_text
from tasks.runtime.spec import ClaimedAttempt, RunSpec

_DATE_TYPES = (Parameter.Type.DATE.value, Parameter.Type.DATETIME.value)


def are_counted(attempt: ClaimedAttempt, spec: RunSpec) -> bool:
    return any(
        each.type in _DATE_TYPES and values.counts_workdays(str(source_text(each, attempt)[0]))
        for each in parameters_of(spec, attempt)
    )
