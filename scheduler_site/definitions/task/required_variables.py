"""A task that launches itself has nobody to ask, so its required variables must have values."""

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.task.parsed import ParsedParameter, ParsedTask


def needed_at_launch(task: ParsedTask) -> list[ParsedParameter]:
    """Its required variables, but for the one that holds the item of its `for_each`."""
    item_name = task.fan_out.item_name if task.fan_out else ""
    return [each for each in task.parameters if each.required and each.name != item_name]


def check_own_launches(task: ParsedTask, place: ErrorPath) -> None:
    for variable in needed_at_launch(task):
        here = place.at("parameters", task.parameters.index(variable), "required")
        for where, values, text in _own_launches(task, place, here):
            if not values.get(variable.name, variable.text).strip():
                # An export leaves secrets out, and must still apply to an empty home.
                (where.note if variable.holds_secret else where.refuse)(
                    text % quoted(variable.name)
                )


def _own_launches(
    task: ParsedTask, place: ErrorPath, variable_place: ErrorPath
) -> list[tuple[ErrorPath, dict[str, str], str]]:
    """Each way in which it launches itself, with the values that it sets and what to say."""
    if task.options["start_when_ready"]:
        text = _("%s is required, and a task that starts when ready sets none. Give a default.")
        return [(variable_place, {}, text)]
    if task.watch:
        text = _("%s is required, and a file sets none. Give a default.")
        return [(variable_place, schedule.parameters, text) for schedule in task.schedules]
    text = _("%s is required. Set it in this schedule's parameters, or give it a default.")
    return [
        (place.at("schedules", index), schedule.parameters, text)
        for index, schedule in enumerate(task.schedules)
    ]
