"""What the routes of all operator actions take and answer."""

from datetime import date, datetime

from ninja import Field, Schema

from scheduler_site.api.bodies import Input
from scheduler_site.operations.receipts import Receipt
from tasks.engine.controls.effects import Move


class ActionIn(Input):
    note: str = Field(default="", description="Why, for the timeline and the audit log.")
    dry_run: bool = Field(default=False, description="Change nothing, and say what would follow.")


class ChangeOut(Schema):
    move: Move
    task: str
    business_date: date | None
    execution: int | None = Field(description="Null if only a dry run made it.")
    status: str


class ReceiptOut(Schema):
    message: str = Field(description="What was done or, for a repeat, who had done it and when.")
    repeated: bool = Field(description="It had been done already, so nothing changed.")
    dry_run: bool
    acted_by: str
    acted_at: datetime
    effect: str = Field(description="Which executions start, are queued or end, in words.")
    changes: list[ChangeOut] = Field(description="The same, for the tasks that you may view.")


def receipt_fields(receipt: Receipt) -> dict[str, object]:
    return {
        "message": str(receipt) if receipt.is_dry_run else receipt.message,
        "repeated": receipt.is_repeat,
        "dry_run": receipt.is_dry_run,
        "acted_by": receipt.by,
        "acted_at": receipt.at,
        "effect": receipt.effect,
        "changes": [
            {
                "move": change.move,
                "task": change.task.name,
                "business_date": change.date,
                "execution": change.execution_id,
                "status": change.status,
            }
            for change in receipt.changes
        ],
    }
