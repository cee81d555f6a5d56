"""Works out the values that an attempt runs with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from django.core.exceptions import ValidationError

from dueline import Failure
from dueline.outputs import MAX_OUTPUTS_BYTES
from tasks import values
from tasks.models import Parameter
from tasks.runtime.spec import ClaimedAttempt, InFile, ParameterSpec, RunSpec


@dataclass
class Values:
    typed: dict[str, Any] = field(default_factory=dict)
    #: As they are stored: a date is in ISO form, so that steps and Run again can read it back.
    texts: dict[str, str] = field(default_factory=dict)
    #: The texts that commands get instead, for dates that have a `format`.
    formatted: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    #: The secrets that lie in files. Once they are read, they are among the others too.
    files: dict[str, InFile] = field(default_factory=dict)
    #: What is wrong with the first faulty parameter. Dependencies still inherit the other values.
    problem: str = ""
    #: Says which output is missing, if one is. No retry would find it.
    missing_output: str = ""

    @property
    def masked(self) -> dict[str, str]:
        return self.texts | dict.fromkeys([*self.secrets, *self.files], values.MASK)

    @property
    def secret_texts(self) -> list[str]:
        formatted = (text for name, text in self.formatted.items() if name in self.secrets)
        return [*self.secrets.values(), *formatted]


def resolve(
    spec: RunSpec,
    execution: ClaimedAttempt,
    due_at: datetime,
    read: Callable[[str, str], str] | None = None,
) -> Values:
    """Only an attempt's own thread gives `read`, which takes a path and a parameter's name."""
    found = Values()
    fan_out = spec.task.fan_out
    list_name = fan_out.lines_of if fan_out and execution.item is None else None
    for parameter in parameters_of(spec, execution):
        name = parameter.name
        if parameter.refusal:
            found.problem = found.problem or parameter.refusal
            continue
        if parameter.output and parameter.output not in execution.taken_outputs:
            found.missing_output = found.missing_output or (
                f"The parameter {name} reads the output {parameter.output_label}, which is missing."
            )
            continue
        source, is_secret = source_text(parameter, execution)
        text = source if isinstance(source, str) else _from_file(name, source, read, found)
        if text is None:
            continue
        if parameter.is_required and not text.strip():
            found.problem = found.problem or f"The variable {name} is required, and has no value."
            continue
        try:
            typed = values.parse(
                parameter,
                text,
                due_at,
                execution.business_date,
                spec.calendar,
                max_bytes=MAX_OUTPUTS_BYTES if name == list_name else values.MAX_VALUE_BYTES,
            )
        except ValidationError as error:
            cause = "Its secret value does not fit its type." if is_secret else error.messages[0]
            found.problem = found.problem or f"The parameter {name}: {cause}"
            continue
        found.typed[name], found.texts[name] = typed, values.as_text(typed)
        if parameter.format and isinstance(typed, date):
            found.formatted[name] = typed.strftime(parameter.format)
        if is_secret or parameter.type == Parameter.Type.SECRET:
            found.secrets[name] = found.texts[name]
    if list_name and not found.missing_output:
        found.problem = found.problem or _problem_with_list(list_name, found)
    return found


def _from_file(
    name: str, source: InFile, read: Callable[[str, str], str] | None, found: Values
) -> str | None:
    found.files[name] = source
    try:
        return read(source["file"], name) if read else None
    except Failure as failure:
        found.problem = found.problem or str(failure)
        return None


def parameters_of(spec: RunSpec, execution: ClaimedAttempt) -> Sequence[ParameterSpec]:
    """The task's parameters. Of a `for_each`, only the parent has the list, and items the item."""
    if not (fan_out := spec.task.fan_out):
        return spec.parameters
    name = fan_out.item_name
    if execution.item is None:
        return [each for each in spec.parameters if each.name != name or name == fan_out.lines_of]
    by_name = {each.name: each for each in spec.parameters if each.name != fan_out.lines_of}
    declared = by_name.get(name) or ParameterSpec(name, Parameter.Type.TEXT.value, (), False, "")
    by_name[name] = ParameterSpec(
        name, declared.type, declared.choices, False, execution.item, format=declared.format
    )
    return list(by_name.values())


def source_text(parameter: ParameterSpec, execution: ClaimedAttempt) -> tuple[str | InFile, bool]:
    """The parameter's text, and whether its source makes it a secret, whatever its type."""
    if parameter.is_variable:
        if parameter.name in execution.secret_values:
            return execution.secret_values[parameter.name], True
        if parameter.name in execution.given:
            return execution.given[parameter.name], False
    return execution.taken_outputs.get(
        parameter.output, parameter.own_value
    ), parameter.is_secret_property


def _problem_with_list(name: str, found: Values) -> str:
    if name not in found.masked:
        return f"for_each takes the lines of {name}, which is no parameter."
    if name in found.secrets or name in found.files:
        return f"for_each takes the lines of {name}, which is secret. Items are shown to viewers."
    return ""
