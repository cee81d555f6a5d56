"""The rules on a task's waits that need no other task."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask, ParsedWait
from tasks import placeholders
from tasks.models import Parameter, Wait

_DATE_TYPES = (Parameter.Type.DATE, Parameter.Type.DATETIME)


def check_own_waits(parsed: ParsedTask, names: LookupContext, place: ErrorPath) -> None:
    if parsed.wait_until is not None and not parsed.waits:
        place.at("wait_until").refuse(_("The task waits for nothing. Give it “waits_for”."))
    if parsed.options["start_when_ready"]:
        _check_start_when_ready(parsed, place.at("start_when_ready"))
    for wait, here in parsed.wait_places.items():
        if wait.file:
            _check_path(wait.file, parsed, here.at("file"))
            _check_secret_files(wait.file, parsed, names, here.at("file"))
        else:
            _check_task_wait(wait, parsed, here)
    _check_endings(parsed)


def _check_start_when_ready(parsed: ParsedTask, place: ErrorPath) -> None:
    if parsed.schedules:
        place.refuse(_("A task with a schedule or a watch is launched by that. Leave one out."))
    elif not any(wait.is_for_same_date for wait in parsed.all_waits):
        place.refuse(
            _("Nothing would start it: it needs a wait for a task, for the same business date.")
        )


def _check_task_wait(wait: ParsedWait, parsed: ParsedTask, place: ErrorPath) -> None:
    if wait.is_for_same_date and wait.task == parsed.name:
        text = _("This makes a cycle: %s. A task can wait for itself only with “date: previous”.")
        place.refuse(text % f"{parsed.name} → {parsed.name}")
    if not wait.is_for_same_date and wait.if_not_due == Wait.IfNotDue.GO:
        place.at("if_not_due").refuse(
            _("The previous date is one on which the task was due, so this would never apply.")
        )


def _check_endings(parsed: ParsedTask) -> None:
    """No execution both succeeds and fails."""
    required = {
        (entry[0].task, entry[0].date, entry[0].ends) for entry in parsed.waits if len(entry) == 1
    }
    opposites: dict[str, str] = {
        Wait.Ends.SUCCESS: Wait.Ends.FAILURE,
        Wait.Ends.FAILURE: Wait.Ends.SUCCESS,
    }
    told = set()
    for entry in reversed(parsed.waits):
        first = entry[0]
        if first.task in told or first not in parsed.wait_places:
            continue
        if all(w.task and (w.task, w.date, opposites.get(w.ends)) in required for w in entry):
            told.add(first.task)
            text = _("%s would have to both succeed and fail. For either, give “ends: any”.")
            parsed.wait_places[first].refuse(text % quoted(first.task))


def _check_secret_files(
    path: str, parsed: ParsedTask, names: LookupContext, place: ErrorPath
) -> None:
    used = set(placeholders.names_in(path))
    for each in parsed.parameters:
        is_property = each.name in used and each.source == Parameter.Source.PROPERTY
        if is_property and names.properties.get(each.value) and names.secret_files[each.value]:
            text = _("%s is a secret from a file, and a wait's path is stored.")
            place.refuse(text % quoted(each.name))


def _check_path(path: str, parsed: ParsedTask, place: ErrorPath) -> None:
    dates = [each.name for each in parsed.parameters if each.type in _DATE_TYPES]
    used = set(placeholders.names_in(path))
    for name in (each.name for each in parsed.output_readers if each.name in used):
        place.refuse(_("%s reads an output, which is known only after the waits.") % quoted(name))
    if parsed.fan_out and parsed.fan_out.item_name in used:
        text = _("A task waits once, before its items, so the path cannot hold %s.")
        place.refuse(text % quoted(parsed.fan_out.item_name))
        return
    try:
        placeholders.check(path, parsed.parameter_names, dates)
    except ValidationError as error:
        place.refuse_for(error)
    folder, _slash, name = placeholders.PLACEHOLDER.sub("x", path).rpartition("/")
    if name in ("", ".", ".."):
        place.refuse(_("Give the path of a file, not of a folder. For any file, end it with /*."))
    elif "*" in folder or "?" in folder:
        place.refuse(_("Only the file's name may hold * and ?, not its folder."))
