"""What can be checked of a task's outputs, and of those that it reads, without other tasks."""

from dataclasses import replace

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedParameter, ParsedTask
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.definitions.task.visibility import HIDDEN_OUTPUT
from tasks import plugins
from tasks.actions.http import HttpAction


def read_source(
    parameter: ParsedParameter,
    task_name: str,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> ParsedParameter:
    """The parameter with the TASK.OUTPUT that its value stands for."""
    before = {each.name: each.value for each in stored.output_readers} if stored else {}
    if parameter.value == HIDDEN_OUTPUT:
        return replace(parameter, value=before.get(parameter.name, ""))
    source, output = parameter.output
    # A task that reads its own output keeps doing so when this edit renames it.
    if source and source in (task_name, stored and stored.name):
        return replace(parameter, value=f"{task_name}.{output}")
    # It may go on naming a deleted task, so that this task can be edited.
    stays = parameter.value in before.values() and not names.hides_awaited(source)
    if source and source not in names.tasks and not stays:
        place.refuse(_("There is no task named %s.") % quoted(source))
    return parameter


def check_declared(parsed: ParsedTask, place: ErrorPath) -> None:
    if not parsed.is_group and (fixed := plugins.actions()[parsed.type].fixed_outputs):
        if not set(parsed.options["outputs"]) <= set(fixed):
            text = _("A task of type %(type)s has the outputs %(names)s, and can set no others.")
            place.at("outputs").refuse(text % {"type": parsed.type, "names": ", ".join(fixed)})
        parsed.options["outputs"] = list(fixed)
        return
    if not parsed.options["outputs"]:
        return
    place = place.at("outputs")
    if parsed.is_group:
        place.refuse(_("A group has no work of its own to set outputs. Give its members some."))
    elif type(plugins.actions()[parsed.type]) is HttpAction:
        place.refuse(_("A task of type %s cannot set outputs.") % parsed.type)
