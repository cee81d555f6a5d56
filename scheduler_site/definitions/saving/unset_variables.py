"""A note on each step that requires a variable which its parent does not hand down."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import F
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.required_variables import needed_at_launch
from tasks.db.bulk import batches
from tasks.models import Dependency, Parameter


def note_unset_variables(changes: Sequence[TaskChange], names: LookupContext) -> None:
    changed = {each.parsed.name: each for each in changes}
    renamed = {each.stored.name: name for name, each in changed.items() if each.stored}
    needs = _unset_variables(changed, renamed)
    if not needs:
        return
    edges = {(name, link.child) for name, each in changed.items() for link in each.parsed.links}
    edges |= {
        (parent, renamed.get(child, child))
        for some in batches(old for old, new in renamed.items() if new in needs)
        for parent, child in Dependency.objects.filter(
            child__name__in=some, child__deleted_at=None, parent__deleted_at=None
        ).values_list("parent__name", "child__name")
        if parent not in renamed
    }
    edges = {(parent, child) for parent, child in edges if child in needs}
    handed_down = defaultdict(set)
    for some in batches({parent for parent, _child in edges} - changed.keys()):
        rows = Parameter.objects.filter(task__name__in=some, task__deleted_at=None)
        for parent, name in rows.values_list("task__name", "name"):
            handed_down[parent].add(name)
    text = _("%(step)s requires %(name)s, which %(parent)s does not hand down, so the step fails.")
    for parent, child in sorted(edges):
        if parent in changed:
            given = changed[parent].parsed.parameter_names
            place = changed[parent].parsed.link_places.get(child)
        else:
            given, place = handed_down[parent], changed[child].place.at("parameters")
        # A link has no place if its step is hidden from this user.
        if place is None:
            continue
        is_hidden = parent not in changed and names.hides(parent)
        shown = {
            "step": quoted(child),
            "parent": _("(a hidden task)") if is_hidden else quoted(parent),
        }
        for name in sorted(needs[child] - given):
            place.note(text % (shown | {"name": quoted(name)}))


def _unset_variables(
    changed: dict[str, TaskChange], renamed: dict[str, str]
) -> dict[str, set[str]]:
    """The required variables without a default, of the changed tasks and their steps."""
    needs = defaultdict(set)
    for name, change in changed.items():
        for variable in needed_at_launch(change.parsed):
            if not variable.text.strip():
                needs[name].add(variable.name)
    steps = {link.child for each in changed.values() for link in each.parsed.links}
    for some in batches(steps - changed.keys() - renamed.keys()):
        rows = Parameter.objects.filter(required=True, task__name__in=some, task__deleted_at=None)
        for row in rows.exclude(name=F("task__item_name")).annotate(step=F("task__name")):
            if not row.text.strip():
                needs[row.step].add(row.name)
    return dict(needs)
