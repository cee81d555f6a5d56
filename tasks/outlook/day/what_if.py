"""Reads what-ifs as people write them: `extract=+40m`, `extract=-5m`, `extract=fail`."""

from collections.abc import Iterable, Mapping

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.durations import DAY, format_seconds, parse_seconds
from tasks.models import Task
from tasks.outlook.prediction import WhatIf

MAX_WHAT_IFS = 20
MAX_WHAT_IF_SECONDS = 7 * DAY
_LONGEST_QUOTED = 250


def parse(texts: Iterable[str], visible: Mapping[int, Task]) -> list[WhatIf]:
    """A task that the user may not view is refused in the same words as one that does not exist."""
    typed = [text.strip() for text in texts if text.strip()]
    if len(typed) > MAX_WHAT_IFS:
        raise ValidationError(_("Give at most %d what-ifs.") % MAX_WHAT_IFS)
    by_name = {task.name: task for task in visible.values()} if typed else {}
    found: dict[int, WhatIf] = {}
    for text in typed:
        what_if = _parse_one(text, by_name)
        if found.setdefault(what_if.task_id, what_if) != what_if:
            raise ValidationError(
                _("There are two what-ifs for %s. Give one for each task.")
                % visible[what_if.task_id].name
            )
    return list(found.values())


def spelled(what_if: WhatIf, name: str) -> str:
    if what_if.fails:
        return f"{name}=fail"
    return (
        f"{name}={'-' if what_if.seconds < 0 else '+'}{format_seconds(int(abs(what_if.seconds)))}"
    )


def _parse_one(text: str, by_name: Mapping[str, Task]) -> WhatIf:
    name, _equals, change = (part.strip() for part in text.rpartition("="))
    if not name or not change:
        raise ValidationError(
            _("“%s” is not a what-if. Write it like extract=+40m or extract=fail.")
            % text[:_LONGEST_QUOTED]
        )
    if (task := by_name.get(name)) is None:
        raise ValidationError(_("There is no task named “%s”.") % name[:_LONGEST_QUOTED])
    if change.lower() in ("fail", "fails"):
        return WhatIf(task.pk, fails=True)
    # The plus is optional, since an address turns it into a space.
    sign, length = (-1, change[1:]) if change[0] == "-" else (1, change.removeprefix("+"))
    try:
        seconds = parse_seconds(length)
    except ValidationError as error:
        raise ValidationError(
            _("The what-if for %(task)s must be “fail”, or a change such as +40m. %(why)s")
            % {"task": task.name, "why": error.messages[0]}
        ) from None
    if seconds > MAX_WHAT_IF_SECONDS:
        raise ValidationError(
            _("A what-if can change a duration by at most %d days.") % (MAX_WHAT_IF_SECONDS // DAY)
        )
    return WhatIf(task.pk, seconds=sign * seconds)
