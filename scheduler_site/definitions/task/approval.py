"""`approval`: who must approve each execution, and how soon."""

from django import forms
from django.contrib.auth.models import Group, User
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from reports.choices import users_who_may
from scheduler_site.definitions.parsing.cleaning import clean_fields, fields_of
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.fields import NamesField, SecondsField
from scheduler_site.definitions.parsing.shapes import Definition, mapping, quoted
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask
from scheduler_site.definitions.task.stored import StoredTask
from tasks.models import Permission, Project
from tasks.models.approval import APPROVAL

#: Leaving the key out keeps the approval, so removing it takes a word.
NO_APPROVAL = "none"


class ApprovalForm(forms.Form):
    by = NamesField(label=gettext_lazy("Approvers"), required=False)
    within = SecondsField(
        label=gettext_lazy("Within"),
        required=False,
        at_least=1,
        help_text=gettext_lazy("Such as 2h. Unanswered by then, it ends as a timeout."),
    )


def read_approval(
    data: Definition,
    parsed: ParsedTask,
    stored: StoredTask | None,
    names: LookupContext,
    place: ErrorPath,
) -> None:
    """Put the rule into `parsed.gates`, as the fields of an `ApprovalRule`."""
    before = stored.gates.get(APPROVAL) if stored else None
    given, here = data.get(APPROVAL), place.at(APPROVAL)
    if given is None:
        parsed.gates |= {APPROVAL: before} if before else {}
        return
    if isinstance(given, str) and given.strip().lower() in (NO_APPROVAL, "false"):
        return
    if (keys := mapping(given, fields_of(ApprovalForm), here)) is None:
        return
    known = len(place.problems)
    cleaned = clean_fields(ApprovalForm, keys, here)
    if not cleaned.get("by") and len(place.problems) == known:
        here.at("by").refuse(_("Name the groups or users who approve, or write “approval: none”."))
    if len(place.problems) > known:
        return
    project = names.projects[parsed.project]
    rule = _approvers(cleaned["by"], before or {}, project, names, here.at("by"))
    parsed.gates[APPROVAL] = rule | {"within": cleaned.get("within")}


def approvers_on_offer(project: Project, is_administrator: bool) -> dict[str, dict[str, int]]:
    """The ids of groups and users, by name. Only administrators learn of outsiders."""
    users, groups = User.objects.all(), Group.objects.all()
    if not is_administrator:
        users = users_who_may(Permission.VIEW, project.pk)
        groups = groups.filter(user__in=users) | groups.filter(membership__project=project.pk)
    return {
        "groups": dict(groups.values_list("name", "pk")),
        "users": dict(users.values_list("username", "pk")),
    }


def _approvers(
    by: list[str], before: Definition, project: Project, names: LookupContext, place: ErrorPath
) -> Definition:
    rule: Definition = {"by": by, "groups": {}, "users": {}}
    # A name that the task has already goes on meaning the same group or user.
    sources = [before]
    if not set(by) <= set(before.get("by", ())):
        sources.append(approvers_on_offer(project, names.is_administrator))
    for name in by:
        source = next((each for each in sources if _kinds(name, each)), {})
        match _kinds(name, source):
            case [kind]:
                rule[kind][name] = source[kind][name]
            case []:
                place.refuse(_("There is no group or user named %s here.") % quoted(name))
            case _both:
                place.refuse(_("%s is both a group and a user. Rename one.") % quoted(name))
    viewers = users_who_may(Permission.VIEW, project.pk)
    is_one = Q(pk__in=rule["users"].values()) | Q(groups__in=rule["groups"].values())
    is_new = len(sources) > 1 and project.pk and (rule["users"] or rule["groups"])
    if is_new and not viewers.filter(is_one).exists():
        place.note(_("None of these may view the project yet, so nobody could approve."))
    return rule


def _kinds(name: str, source: Definition) -> list[str]:
    return [kind for kind in ("groups", "users") if name in source.get(kind, ())]
