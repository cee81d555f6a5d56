"""Tells a newcomer what to do next in the demo night, from how that night really stands."""

from django.utils.translation import gettext as _

from scheduler_site.demo.definitions import PROJECT
from tasks.models.approval import APPROVAL
from tasks.outlook.day import Day, State


def next_step(day: Day) -> str:
    """Empty unless the Day shows the demo's night."""
    rows = {row.task.name: row for row in day.rows if row.task.project.name == PROJECT}
    cash, payment = rows.get("demo-count-cash"), rows.get("demo-pay-suppliers")
    if not cash or not payment or day.what_if:
        return ""
    if payment.state == State.DONE:
        return _(
            "The night is done. docs/tutorial.md builds it step by step. To remove it, delete the "
            "tasks of the project demo-shop."
        )
    if payment.state == State.RUNNING:
        return _("The payment is approved, and is the last task of the night.")
    if payment.run.blocked_by == APPROVAL:
        return _(
            "demo-pay-suppliers needs a second person: an approver who has neither edited nor "
            "launched it. Press Approve."
        )
    if cash.state == State.FAILED:
        return _(
            "One store is 5 cents short, so demo-count-cash has failed. Press Resume, and set the "
            "tolerance to 10. Only that store is counted again."
        )
    if any(row.state in (State.FAILED, State.NOT_RUN) for row in rows.values()):
        return _(
            "The night has left its script. Put right what holds it up, or delete the tasks of "
            "the project demo-shop and play it again."
        )
    if cash.state == State.DONE:
        return _(
            "The night goes on, and will ask for an approval. Meanwhile, click a task on the "
            "timeline and try a what-if."
        )
    return _(
        "A shop's night of a few minutes, run for real. Hollow bars are predicted from each "
        "task's expected duration. Watch demo-count-cash."
    )
