"""Words what a prediction assumed and left out. It names only the tasks that it is given."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from calendars.zones import format_moment
from tasks.models import Task
from tasks.outlook.phrases import listed
from tasks.outlook.prediction import Assumed, Assumption, LeftOut, Omitted

#: What most often makes a prediction too hopeful comes first.
_ASSUMED = {
    Assumed.RERUN_NOW: gettext_noop("What has failed or did not run is run again now: %s."),
    Assumed.HOLD_RELEASED: gettext_noop("Holds are released now: %s."),
    Assumed.APPROVED: gettext_noop("Approvals are given at once: %s."),
    Assumed.GATE_OPENS: gettext_noop("What holds these back clears now: %s."),
    Assumed.LAUNCHED_NOW: gettext_noop("What nothing launches is launched by hand now: %s."),
    Assumed.PING_NOW: gettext_noop("Outside jobs that are overdue or unscheduled report now: %s."),
    Assumed.WORKER_STARTS: gettext_noop("A worker starts now, since none is alive for %s."),
    Assumed.STANDBY_ENDS: gettext_noop("The standby ends now."),
    Assumed.OVERRUNNING: gettext_noop("What has run for longer than usual ends now: %s."),
    Assumed.FILE_NOW: gettext_noop("Files that are overdue, or have no usual time, are there: %s."),
    Assumed.FILE_AT_USUAL_TIME: gettext_noop("Files come at their usual time: %s."),
    Assumed.DURATION_GUESSED: gettext_noop(
        "Durations are guessed without three successes or `expected`: %s."
    ),
    Assumed.ITEMS_GUESSED: gettext_noop("The number of items is guessed: %s."),
    Assumed.CONDITIONS_MET: gettext_noop("Conditions are met: %s."),
    Assumed.EARLIER_DATES_DONE: gettext_noop("All earlier dates have succeeded by then."),
}


def assumed(assumptions: Iterable[Assumption], shown: Mapping[int, Task]) -> list[str]:
    names: dict[Assumed, set[str]] = defaultdict(set)
    for each in assumptions:
        if each.task_id is None:
            names[each.code] |= set()
        elif each.task_id in shown:
            names[each.code].add(shown[each.task_id].name)
    return [
        _(template).replace("%s", listed(sorted(names[code])) or _("all tasks"))
        for code, template in _ASSUMED.items()
        if code in names
    ]


def omitted(left_out: Iterable[LeftOut], shown: Mapping[int, Task]) -> list[str]:
    sentences, frequent = [], set()
    for each in left_out:
        if each.code == Omitted.TOO_MANY_RUNS:
            since = format_moment(each.since, timezone.get_current_timezone())
            sentences.append(_("There is too much to predict: what is due from %s on.") % since)
        elif each.task_id and each.task_id in shown:
            frequent.add(shown[each.task_id].name)
    if frequent:
        sentences.append(
            _("Only some of the coming runs are shown of what is due very often: %s.")
            % listed(sorted(frequent))
        )
    return sentences
