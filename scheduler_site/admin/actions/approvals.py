"""The approver's page: what an execution would run, and the decision on it.

It never refreshes itself, so that what is approved is what was read.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import yaml
from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import path
from django.utils.translation import gettext_lazy as _

from scheduler_site import operations
from scheduler_site.admin.parts.action_dialog import ActionForm, outcome
from scheduler_site.admin.parts.execution_links import instead_of_pruned
from scheduler_site.admin.parts.lookups import execution_for
from scheduler_site.admin.parts.offers import Offer, Subject
from scheduler_site.admin.parts.pages import dialog, is_partial
from scheduler_site.admin.parts.refusals import showing_refusals
from tasks.errors import Refused
from tasks.models import Execution, Permission
from tasks.models.approval import APPROVAL, ApprovalRule
from tasks.models.project import Actor
from tasks.readers import reword_for


class DecisionForm(ActionForm):
    decision = forms.ChoiceField(choices=[("approve", _("Approve")), ("reject", _("Reject"))])
    fingerprint = forms.CharField(required=False)


def approval(request: HttpRequest, pk: int) -> HttpResponse:
    if not is_partial(request) and (address := instead_of_pruned(request, pk)):
        return HttpResponseRedirect(address)
    execution, form = execution_for(request, pk), DecisionForm(request)
    if form.is_valid():
        with showing_refusals(form):
            return outcome(request, _decide(request.user, execution, **form.cleaned_data))
    context = {"title": _("Approval of %s") % execution, "form": form}
    return dialog(request, "approval", context | _shown(request.user, execution))


def _decide(
    user: Actor, execution: Execution, decision: str, note: str, fingerprint: str
) -> operations.Receipt:
    if decision == "reject":
        return operations.reject(user, execution, note)
    # A page that showed nothing must not approve anything, so no fingerprint is a wrong one.
    return operations.approve(user, execution, note, fingerprint=fingerprint or "none")


def _shown(user: Actor, execution: Execution) -> dict[str, Any]:
    asked, effect = operations.approval_request(user, execution), ""
    if asked and asked.is_open and not asked.refusal:
        # Someone else may have decided since the line above. Pressing the button then says so.
        with suppress(Refused):
            effect = operations.approve(user, execution, dry_run=True).effect
    root = Execution.objects.light().filter(pk=execution.root_id or execution.pk).first()
    reword_for(user, [execution])
    return {
        "execution": execution,
        "launched_by": root and (root.launched_by or root.get_trigger_display()),
        "asked": asked,
        "effect": effect,
        "works": [(work, _as_text(work.definition)) for work in (asked.works if asked else ())],
    }


def _as_text(definition: dict[str, Any]) -> str:
    """Empty if the command says it all."""
    if all(isinstance(value, str) for value in definition.values()) and len(definition) < 2:
        return ""
    return yaml.safe_dump(definition, allow_unicode=True)


def _awaiting_the_user(subjects: Sequence[Subject], user: Actor) -> list[Subject]:
    waiting = [
        (subject, rule)
        for subject in subjects
        if subject.execution and subject.execution.blocked_by == APPROVAL
        if subject.execution.parent_id or subject.execution.launched_by != str(user)
        if (rule := ApprovalRule.of(subject.task))
    ]
    if not waiting or not isinstance(user, User):
        return []
    groups = set(user.groups.values_list("pk", flat=True))
    return [
        subject
        for subject, rule in waiting
        if user.pk in rule.users.values() or not groups.isdisjoint(rule.groups.values())
    ]


OFFERS = [
    Offer(
        "admin:approval",
        _("Approve or reject"),
        "approval",
        5,
        _awaiting_the_user,
        permission=Permission.VIEW,
    )
]
urlpatterns = [path("executions/<int:pk>/approval/", approval, name="approval")]
