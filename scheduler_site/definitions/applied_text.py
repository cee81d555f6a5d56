"""What `apply` did or would do, as the command prints it."""

from collections import Counter
from collections.abc import Iterator
from difflib import unified_diff

from scheduler_site import audit
from scheduler_site.definitions.apply import Applied
from scheduler_site.definitions.parsing.files import as_yaml
from scheduler_site.definitions.plan import Change

_SIGNS = {"create": "+", "update": "~", "delete": "-"}
#: A changed value of more lines than this is shown by its key alone, without a diff.
_MAX_COMPARED_LINES = 2000


def applied_text(applied: Applied, dry_run: bool) -> str:
    lines = [line for change in applied.changes for line in _lines(change)]
    return "\n".join([*lines, _summary(applied, dry_run)])


def _lines(change: Change) -> Iterator[str]:
    yield f"{_SIGNS[change.action]} {change.noun} {change.name}"
    for key, values in change.difference.items() if change.action == "update" else ():
        before, after = (
            [] if each is None else as_yaml({key: each}).splitlines() for each in values
        )
        if values == audit.SECRET_CHANGED or len(before) + len(after) > _MAX_COMPARED_LINES:
            yield f"    ~ {key} (changed)"
            continue
        for line in list(unified_diff(before, after, n=5, lineterm=""))[3:]:
            yield "      …" if line.startswith("@@") else f"    {line[0]} {line[1:]}"


def _summary(applied: Applied, dry_run: bool) -> str:
    if not applied.changes:
        return "No changes."
    counts = Counter[str](change.action for change in applied.changes)
    parts = [
        f"{counts[action]} {f'to {action}' if dry_run else f'{action}d'}"
        for action in _SIGNS
        if counts[action]
    ]
    summary = ", ".join([*parts, f"{applied.unchanged} unchanged"])
    return f"{summary}. Nothing was saved." if dry_run else f"{summary}."
