"""Everything that other code may ask the engine. Nothing here writes."""

from tasks.engine.days.decisions import Decisions
from tasks.engine.days.due import DueDates
from tasks.engine.lifecycle.carried_secrets import secret_names, typed_at_launch
from tasks.engine.lifecycle.children import first_undone
from tasks.engine.lifecycle.tries import resumed_as
from tasks.engine.queries.decisions import coming_skips, holds_of
from tasks.engine.queries.explanations import why
from tasks.engine.queries.passed_over import PassedOver, passed_over
from tasks.engine.queries.pools import PoolUsage, pool_usage
from tasks.engine.queries.timeline import attempts_of, timeline
from tasks.engine.queries.wait_limits import gives_up_at
from tasks.engine.queries.waits import wait_details, waits_for
from tasks.engine.queue.gates import GATE_FIELDS
from tasks.engine.queue.proposals import Work, proposals_of
from tasks.engine.resume_plans import ResumePlan, step_plans
from tasks.engine.watches.watched_folders import server_of

__all__ = [
    "GATE_FIELDS",
    "Decisions",
    "DueDates",
    "PassedOver",
    "PoolUsage",
    "ResumePlan",
    "Work",
    "attempts_of",
    "coming_skips",
    "first_undone",
    "gives_up_at",
    "holds_of",
    "passed_over",
    "pool_usage",
    "proposals_of",
    "resumed_as",
    "secret_names",
    "server_of",
    "step_plans",
    "timeline",
    "typed_at_launch",
    "wait_details",
    "waits_for",
    "why",
]
