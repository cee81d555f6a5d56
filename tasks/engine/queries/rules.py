"""The engine's rules, for the simulator to play the future by.

Where a class reads the database, the simulator has a subclass that reads its own state instead.
"""

from tasks.engine.days.decisions import Decisions
from tasks.engine.days.due import DueDates, schedules_of, waits_of
from tasks.engine.days.previous import PreviousDates
from tasks.engine.days.reading import DayRecord, Found, TaskDay, unsettled_or_ended
from tasks.engine.lifecycle import workflow
from tasks.engine.lifecycle.handlers import plan_for_next_try
from tasks.engine.lifecycle.items import next_items
from tasks.engine.lifecycle.outcomes import calls_for_retry
from tasks.engine.lifecycle.outlines import Outline
from tasks.engine.lifecycle.readiness import is_to_launch, may_make_ready, speaks_for_steps
from tasks.engine.lifecycle.repairs import plan_for_resume
from tasks.engine.planning.deadlines import deadline_of
from tasks.engine.planning.missed import classify_for
from tasks.engine.queue.drafts import queue_fields
from tasks.engine.queue.gate import FOR_SHARES, LOCKS, POOLS
from tasks.engine.queue.gates.approval import Approvals
from tasks.engine.queue.gates.hold import Holds
from tasks.engine.queue.gates.maintenance import Maintenance
from tasks.engine.queue.gates.overlap import (
    QUEUE_LIMIT,
    Overlap,
    gives_way,
    may_be_behind,
    skips_if_overlapped,
)
from tasks.engine.queue.gates.ping import Pings, expected_since, needs_ping
from tasks.engine.queue.gates.pools import claim_of, claimed_by
from tasks.engine.queue.gates.waits import Waits, read_waiters
from tasks.engine.queue.routes import Route
from tasks.engine.queue.shares import Claim, Resource, Shares
from tasks.engine.resume_plans import ResumePlan
from tasks.engine.waits.files import AwaitedFiles
from tasks.engine.waits.judge import Judgement, state_of, while_rerun
from tasks.engine.waits.limits import times_out_at
from tasks.engine.waits.lookup import WaitLookup
from tasks.engine.waits.steps import Workflows
from tasks.engine.waits.tasks import TaskWait
from tasks.engine.waits.verdicts import State, Verdict

__all__ = [
    "FOR_SHARES",
    "LOCKS",
    "POOLS",
    "QUEUE_LIMIT",
    "Approvals",
    "AwaitedFiles",
    "Claim",
    "DayRecord",
    "Decisions",
    "DueDates",
    "Found",
    "Holds",
    "Judgement",
    "Maintenance",
    "Outline",
    "Overlap",
    "Pings",
    "PreviousDates",
    "Resource",
    "ResumePlan",
    "Route",
    "Shares",
    "State",
    "TaskDay",
    "TaskWait",
    "Verdict",
    "WaitLookup",
    "Waits",
    "Workflows",
    "calls_for_retry",
    "claim_of",
    "claimed_by",
    "classify_for",
    "deadline_of",
    "expected_since",
    "gives_way",
    "is_to_launch",
    "may_be_behind",
    "may_make_ready",
    "needs_ping",
    "next_items",
    "plan_for_next_try",
    "plan_for_resume",
    "queue_fields",
    "read_waiters",
    "schedules_of",
    "skips_if_overlapped",
    "speaks_for_steps",
    "state_of",
    "times_out_at",
    "unsettled_or_ended",
    "waits_of",
    "while_rerun",
    "workflow",
]
