"""What an action answers: what was done, by whom, and what follows from it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils.text import get_text_list
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from tasks.engine.controls.effects import Change, Move
from tasks.models import Execution, Reason, Status

#: A sentence names so many tasks, and counts the rest.
_NAMED = 6


@dataclass(frozen=True)
class Receipt:
    """It holds only what the user who acted may know."""

    #: What was done or, for a repeat, who had done it and when.
    message: str
    by: str
    at: datetime
    is_repeat: bool
    is_dry_run: bool
    #: The execution that was acted on or launched. None if only a dry run made it.
    execution: Execution | None
    changes: Sequence[Change]
    #: The changes as sentences. They count the executions of hidden tasks too.
    effect: str
    #: How many changes are left out, because the user may not view their tasks.
    hidden_changes: int = 0
    #: The effect says more than the changes do.
    has_remarks: bool = False

    def __str__(self) -> str:
        if self.is_repeat:
            return self.message
        if self.is_dry_run:
            return _("Nothing was changed. If you do it: %s") % self.effect
        return f"{self.message} {self.effect}" if self.has_effect else self.message

    @property
    def has_effect(self) -> bool:
        return bool(self.changes or self.hidden_changes or self.has_remarks)


def effect_of(shown: Sequence[Change], hidden: Sequence[Change]) -> str:
    """Such as "load can start now. report and mail are queued." """
    names: dict[tuple[Move, str], Counter[str]] = defaultdict(Counter)
    for change in shown:
        names[_kind(change)][change.task.name] += 1
    unnamed = Counter(map(_kind, hidden))
    kinds = sorted({*names, *unnamed}, key=lambda kind: (list(Move).index(kind[0]), kind[1]))
    sentences = [_sentence(*kind, names[kind], unnamed[kind]) for kind in kinds]
    return " ".join(sentences) or _("Nothing starts or ends now.")


def _kind(change: Change) -> tuple[Move, str]:
    if change.move != Move.ENDS:
        return change.move, ""
    is_not_needed = change.reason == Reason.NOT_NEEDED
    label = Reason.NOT_NEEDED.label if is_not_needed else Status(change.status).label
    return change.move, str(label if label.isupper() else label.lower())


def _sentence(move: Move, ending: str, names: Counter[str], hidden: int) -> str:
    listed = list(names.items())
    parts = [name if count == 1 else f"{name} ({count:,})" for name, count in listed[:_NAMED]]
    if more := sum(count for _name, count in listed[_NAMED:]):
        parts.append(_("%s more") % f"{more:,}")
    if hidden:
        parts.append(_("%s that you may not view") % f"{hidden:,}")
    count = names.total() + hidden
    template = {
        Move.STARTS: _("%(tasks)s can start now."),
        Move.QUEUED: ngettext("%(tasks)s is queued.", "%(tasks)s are queued.", count),
        Move.WAITS: ngettext("%(tasks)s waits.", "%(tasks)s wait.", count),
        Move.STOPS: ngettext("%(tasks)s is told to stop.", "%(tasks)s are told to stop.", count),
        Move.ENDS: ngettext("%(tasks)s ends as %(ending)s.", "%(tasks)s end as %(ending)s.", count),
    }[move]
    return template % {"tasks": get_text_list([*parts], _("and")), "ending": ending}
