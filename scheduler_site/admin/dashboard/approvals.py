"""The executions that wait for approval, oldest first."""

from typing import Any

from django.db.models import Q

from scheduler_site.admin.parts.offers import Subject, offers_for
from scheduler_site.admin.parts.rights import Rights
from tasks.models import Approval
from tasks.models.approval import ApprovalRule
from tasks.models.project import Actor

_ROWS = 50


def pending_approvals(user: Actor, rights: Rights, shown: Q) -> dict[str, Any]:
    awaited = Approval.objects.awaited().filter(shown)
    large = (f"execution__{name}" for name in ("result", "steps", "given", "secret_values"))
    rows = awaited.select_related("execution__task").defer(*large).order_by("asked_at", "pk")
    subjects = {request: Subject.of(request.execution) for request in rows[:_ROWS]}
    offers = offers_for(user, subjects.values(), rights) if subjects else {}
    return {
        "approvals": [
            (
                request,
                ApprovalRule.of(subject.task),
                [each for each in offers.get(subject, ()) if each.offer.view == "admin:approval"],
            )
            for request, subject in subjects.items()
        ],
        "approval_count": len(subjects) if len(subjects) < _ROWS else awaited.count(),
    }
