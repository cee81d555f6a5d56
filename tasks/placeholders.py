"""`${name}` and, for a date, `${name:%Y%m%d}`, as paths and HTTP requests take them."""

import re
from collections.abc import Callable, Collection, Mapping
from datetime import date, datetime
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from dueline import Context, Failure
from dueline.signatures import as_text

#: The groups are a second `$`, the name and the format. A shell's `${name:-5%}` is no placeholder.
PLACEHOLDER = re.compile(r"\$(\$?)\{(\w+)(?::(?![-=?+])(?=[^{}]*%)([^{}]+))?\}")
BUILT_IN_DATES = ("DUELINE_BUSINESS_DATE", "DUELINE_DUE_DATE", "DUELINE_DUE_AT")
BUILT_IN_NAMES = (*BUILT_IN_DATES, "DUELINE_TASK", "DUELINE_EXECUTION", "DUELINE_FILE")

_DIRECTIVE = re.compile(r"%-?.?", re.DOTALL)
#: Those that mean the same on every host.
_KNOWN_DIRECTIVE = re.compile(r"%(-?[dHIjmMSUVWy]|[aAbBefFGpTuwYzZ%])")


class Formatted(NamedTuple):
    """A date whose parameter has a `format`. A plain `${name}` gives its `text`."""

    value: date
    text: str


def built_in(
    task: str, execution_id: int, due_at: datetime, business_date: date, file: str | None
) -> dict[str, Any]:
    """The values of `BUILT_IN_NAMES`. `due_at` is in the task's zone."""
    return {
        "DUELINE_TASK": task,
        "DUELINE_EXECUTION": str(execution_id),
        "DUELINE_DUE_AT": due_at.replace(microsecond=0),
        "DUELINE_DUE_DATE": due_at.date(),
        "DUELINE_BUSINESS_DATE": business_date,
        **({"DUELINE_FILE": file} if file else {}),
    }


def values_of(context: Context) -> dict[str, Any]:
    """What placeholders stand for in this attempt."""
    typed = built_in(context.task, 0, context.due_at, context.business_date, None)
    dates = {name: typed[name] for name in BUILT_IN_DATES}
    values = {**dates, **context.environment, **context.parameters}
    for name, value in {**dates, **context.parameters}.items():
        if isinstance(value, date):
            values[name] = Formatted(value, context.environment.get(name, as_text(value)))
    return values


def value_of(placeholder: re.Match[str], values: Mapping[str, Any]) -> Any:
    """The value for a match of `PLACEHOLDER` whose name is in `values`. A format makes it text."""
    name, pattern = placeholder[2], placeholder[3]
    value = values[name]
    if isinstance(value, Formatted):
        value = value.value if pattern else value.text
    if not pattern:
        return value
    if not isinstance(value, date):
        raise Failure(f"{placeholder[0]} needs a date, and {name} holds none.")
    try:
        check_format(pattern)
    except ValidationError as error:
        raise Failure(f"{placeholder[0]}: {error.messages[0]}") from None
    return value.strftime(pattern)


def fill(path: str, values: Mapping[str, Any], encode: Callable[[str], str] = str) -> str:
    """The path with each value put in, through `encode`. Raises Failure.

    A format may hold slashes, so split a path only after it is filled.
    """

    def replacement(match: re.Match[str]) -> str:
        if match[2] not in values:
            raise Failure(f"The path has {match[0]}, which is no parameter.")
        return match[1] + encode(as_text(value_of(match, values)))

    return PLACEHOLDER.sub(replacement, path)


def names_in(path: str) -> list[str]:
    return [match[2] for match in PLACEHOLDER.finditer(path)]


def check(path: str, names: Collection[str], date_names: Collection[str]) -> None:
    """For saving: refuse a path that `fill` would fail on, or leave a placeholder in.

    `names` are the parameters that it may use, and `date_names` those of them that are dates.
    """
    for match in PLACEHOLDER.finditer(path):
        if match[2] not in (*names, *BUILT_IN_NAMES):
            raise ValidationError(_("%s is no parameter.") % match[0])
        if match[3] and match[2] not in (*date_names, *BUILT_IN_DATES):
            raise ValidationError(_("%s has a format, which only a date takes.") % match[0])
    check_formats_in(path)
    if stray := re.search(r"\$\{[^}]{0,100}\}?", PLACEHOLDER.sub("", path)):
        message = _("%(text)s is no placeholder. Write ${name}, or for a date ${name:%%Y%%m%%d}.")
        raise ValidationError(message % {"text": stray[0]})


def check_formats_in(template: str) -> None:
    for match in PLACEHOLDER.finditer(template):
        if match[3] and not match[1]:
            check_format(match[3])


def check_format(pattern: str) -> None:
    """For a placeholder's format, and for a parameter's."""
    directives = _DIRECTIVE.findall(pattern)
    if unknown := [each for each in directives if not _KNOWN_DIRECTIVE.fullmatch(each)]:
        message = _("“%(code)s” is no part of a date. Use codes such as %%Y, %%m and %%d.")
        raise ValidationError(message % {"code": unknown[0]})
    if not set(directives) - {"%%"} or not pattern.isprintable():
        raise ValidationError(_("A date's format is one line with codes such as %Y, %m and %d."))
