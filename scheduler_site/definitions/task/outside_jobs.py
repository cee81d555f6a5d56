"""What an outside job cannot have, since Dueline neither starts it nor sees it run."""

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.task.parsed import ParsedTask, with_defaults
from scheduler_site.definitions.task.task_forms import OptionsForm
from tasks.actions.external import is_external
from tasks.models import Task
from tasks.models.approval import APPROVAL

_WITHOUT_EFFECT = ("retries", "repeatable", "workers", "start_delay", "overlap")


def check_outside_job(parsed: ParsedTask, place: ErrorPath) -> None:
    """Also lets its executions overlap, so that each due time waits for a ping of its own."""
    if not is_external(parsed.type):
        return
    options = parsed.options
    # Each of these would promise a check or a value that nothing provides.
    impossible = {
        "outputs": options["outputs"],
        "run_on": options["run_on"] == Task.RunOn.EVERY,
        "for_each": parsed.fan_out,
        "only_if": parsed.only_if,
        "preconditions": parsed.preconditions,
        "postconditions": parsed.postconditions,
        "parameters": parsed.parameters,
        "watch": parsed.watch,
        APPROVAL: parsed.gates.get(APPROVAL),
    }
    for key in (key for key, value in impossible.items() if value):
        place.at(key).refuse(_("An outside job cannot have this, since Dueline does not run it."))
    defaults = with_defaults(Task, OptionsForm, {})
    for key in _WITHOUT_EFFECT:
        if options[key] not in (defaults[key], Task.Overlap.ALLOW):
            place.at(key).note(_("This has no effect on an outside job."))
    if options["deadline"] is not None and not (parsed.schedules or options["start_when_ready"]):
        place.at("deadline").note(_("Without a schedule, only a step has a deadline."))
    options["overlap"] = Task.Overlap.ALLOW.value
