"""What a change of some tasks means for the tasks around them. It refuses nothing."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db.models import Q
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.saving.dependents import CONDITION, dependents_of, sentences
from scheduler_site.definitions.saving.unset_variables import note_unset_variables
from scheduler_site.definitions.task.lookup import LookupContext
from tasks.db.bulk import batches
from tasks.models import Dependency, Parameter, Task


def note_neighbours(
    changes: Sequence[TaskChange], names: LookupContext, but: Collection[str] = ()
) -> None:
    """`but` names the tasks whose own conditions are checked, or that are being deleted."""
    edits = {each.stored.row.pk: each for each in changes if each.stored}
    _note_moves([each for each in edits.values() if "project" in each.keys], names, but)
    _note_lost_values(edits, names)
    note_unset_variables(changes, names)


def _note_moves(moves: list[TaskChange], names: LookupContext, but: Collection[str]) -> None:
    moved = {each.stored.name: each for each in moves if each.stored}
    projects = {project.pk: project for project in names.projects.values()} if moved else {}
    left_behind = defaultdict(list)
    for each in dependents_of(Task, moved, CONDITION):
        assert isinstance(each.owner, Task)
        project = projects[each.owner.project_id]
        sees_it = project.unrestricted or project.name == moved[each.name].parsed.project
        if not sees_it and each.owner.name not in but and each.owner.name != each.name:
            left_behind[each.name].append(each)
    text = _("These do not find %(name)s in its new project, and are always skipped: %(who)s.")
    for name, dependents in left_behind.items():
        for note in sentences(dependents, names.user, text):
            moved[name].place.at("project").note(note)


def _note_lost_values(edits: dict[int, TaskChange], names: LookupContext) -> None:
    """Note when an edit of a parent or its step stops a value from being inherited by name."""
    edges = {
        edge
        for some in batches(pk for pk, each in edits.items() if "parameters" in each.keys)
        for edge in Dependency.objects.filter(Q(parent__in=some) | Q(child__in=some)).values_list(
            "parent", "child", "parent__name", "child__name"
        )
    }
    before = _stored_sources({pk for edge in edges for pk in edge[:2]})
    after = before | {
        pk: {parameter.name: parameter.source for parameter in each.parsed.parameters}
        for pk, each in edits.items()
    }
    for parent, child, parent_name, child_name in sorted(edges):
        if parent in edits and child_name not in {
            link.child for link in edits[parent].parsed.links
        }:
            continue
        given, taken = after[parent].keys(), _variables(after[child])
        for name in sorted(before[parent].keys() & _variables(before[child])):
            words = {
                "name": quoted(name),
                "parent": _shown(parent_name, names),
                "step": _shown(child_name, names),
            }
            if name in taken and name not in given:
                text = _(
                    "%(step)s takes %(name)s from %(parent)s, and without it uses its default."
                )
                edits[parent].place.at("parameters").note(text % words)
            elif name in given and name not in taken:
                text = _("%(parent)s hands down %(name)s, but %(step)s has no such variable now.")
                edits[child].place.at("parameters").note(text % words)


def _stored_sources(task_ids: set[int]) -> dict[int, dict[str, str]]:
    """For each task, the source of each parameter by its name."""
    found: dict[int, dict[str, str]] = {pk: {} for pk in task_ids}
    for some in batches(task_ids):
        rows = Parameter.objects.filter(task__in=some).values_list("task", "name", "source")
        for task_id, name, source in rows:
            found[task_id][name] = source
    return found


def _variables(sources: dict[str, str]) -> set[str]:
    return {name for name, source in sources.items() if source == Parameter.Source.VARIABLE}


def _shown(name: str, names: LookupContext) -> str:
    return _("(a hidden task)") if names.hides(name) else quoted(name)
