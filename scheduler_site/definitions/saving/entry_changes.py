"""What a change of a property, an SQL maintain or a server means for the tasks that stay."""

from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase

from django.core.exceptions import ValidationError
from django.db.models import F, Model, Q
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.shapes import listed, quoted
from scheduler_site.definitions.saving.dependents import WORK, Dependent, dependents_of, sentences
from servers.models import Server
from tasks import plugins
from tasks.actions.maintains.statements import parameter_names
from tasks.models import Parameter, Property, SqlMaintain, Task


def notes_on_change(
    before: Model, after: Model | None, but_tasks: Collection[str] = ()
) -> list[str]:
    """For an administrator. `after` is None if it is deleted."""
    if isinstance(before, Server) and isinstance(after, Server):
        return _on_users_to_become(before, after, but_tasks)
    if not isinstance(before, Property | SqlMaintain):
        return []
    dependents = [
        each
        for each in dependents_of(type(before), [str(before)])
        if not (isinstance(each.owner, Task) and each.owner.name in but_tasks)
    ]
    if after is None or str(after) != str(before):
        return sentences(dependents, None)
    if isinstance(before, Property) and isinstance(after, Property):
        is_new_secret = after.secret and not before.secret
        return _on_arguments(dependents) + _on_lists(dependents) if is_new_secret else []
    if isinstance(before, SqlMaintain) and isinstance(after, SqlMaintain):
        return _on_maintain(before, after, dependents)
    return []


def _on_users_to_become(before: Server, after: Server, but_tasks: Collection[str]) -> list[str]:
    notes = []
    for user in sorted(set(before.become or ()) - set(after.become or ())):
        rows = Task.objects.filter(config__become=user).order_by("name")
        found = [
            name
            for name, server_id, pattern in rows.values_list("name", "server", "fan_out__servers")
            if name not in but_tasks
            and (server_id == before.pk or fnmatchcase(after.name, pattern or ""))
        ]
        if found:
            text = _("These become %(user)s there, and fail from now on: %(who)s.")
            notes.append(text % {"user": quoted(user), "who": listed(found)})
    return notes


def _on_maintain(before: SqlMaintain, after: SqlMaintain, dependents: list[Dependent]) -> list[str]:
    if not after.public:
        return sentences(dependents, None) if before.public else []
    added = sorted(_parameters(after) - _parameters(before))
    return [note for name in added for note in _on_new_parameter(name, dependents)]


def _on_arguments(readers: list[Dependent]) -> list[str]:
    switched_on = Q(pk__in=[])
    for key, action in plugins.actions().items():
        if switch := action.parameters_as_arguments_field:
            switched_on |= Q(type=key, **{f"config__{switch}": True})
    passing = set(Task.objects.filter(switched_on).values_list("pk", flat=True))
    return sentences(
        [each for each in readers if each.owner.pk in passing],
        None,
        _("These pass %(name)s as an argument, which a secret cannot be, so they fail: %(who)s."),
    )


def _on_lists(readers: list[Dependent]) -> list[str]:
    lists = Parameter.objects.filter(
        source=Parameter.Source.PROPERTY, name=F("task__fan_out__lines_of")
    )
    listing = set(lists.values_list("task", "value"))
    return sentences(
        [each for each in readers if (each.owner.pk, each.name) in listing],
        None,
        _("These take their items from %(name)s, which a secret cannot give: %(who)s."),
    )


def _on_new_parameter(name: str, dependents: list[Dependent]) -> list[str]:
    having = set(Parameter.objects.filter(name=name).values_list("task", flat=True))
    lacking = [each for each in dependents if each.use is WORK and each.owner.pk not in having]
    notes = sentences(lacking, None, _("These run %(name)s, and fail without it: %(who)s."))
    return [f"{_('The statements have a new parameter, %s.') % quoted(name)} {n}" for n in notes]


def _parameters(maintain: SqlMaintain) -> set[str]:
    with suppress(ValidationError):
        return set(parameter_names(maintain.sql))
    return set()
