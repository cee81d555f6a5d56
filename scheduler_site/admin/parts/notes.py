"""The notes for the next shift, as pages show them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date

from tasks.models import Note

NOTES_SHOWN = 20


def notes_on(places: Collection[tuple[int, date]]) -> dict[tuple[int, date], list[Note]]:
    """By task and business date, oldest first. The caller may view these tasks."""
    found: dict[tuple[int, date], list[Note]] = defaultdict(list)
    if places:
        task_ids, dates = ({place[part] for place in places} for part in (0, 1))
        for note in Note.objects.filter(task__in=task_ids, date__in=dates):
            found[note.task_id, note.date].append(note)
    return {place: found[place][-NOTES_SHOWN:] for place in places}
