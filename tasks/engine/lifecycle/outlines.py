"""A waiting parent's steps, arranged so that any one of them can be looked up at once.

Making an outline takes time in proportion to the number of steps. The steps cannot change while an
attempt waits for them, so each process caches the long outlines. The engine's lock guards the
cache.
"""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from tasks.engine.resume_plans import step_plans
from tasks.models import Execution

#: With no more steps than this, reading all children costs less than choosing among them.
FEW_STEPS = 8
_MOST_REMEMBERED = 100
#: What an outline keeps of its parent, so that this need not be read at each step's ending.
LARGE_FIELDS = ("steps", "resume_plan", "parameters", "taken_outputs")


class Outline:
    def __init__(self, parent: Execution) -> None:
        self.steps = parent.steps
        self.fields = {name: getattr(parent, name) for name in LARGE_FIELDS}
        self.plans = step_plans(parent)
        #: The indexes of the steps of each kind, less those that an earlier try has done.
        self.to_do: dict[str, list[int]] = defaultdict(list)
        for index, (step, plan) in enumerate(zip(self.steps, self.plans, strict=True)):
            if "done" not in plan:
                self.to_do[step["kind"]].append(index)
        #: For a step that is to do, the next such step of the same kind.
        self.following = {a: b for indexes in self.to_do.values() for a, b in pairwise(indexes)}
        #: At least so many of its items have ended without failing.
        self.not_failed = 0

    @property
    def is_long(self) -> bool:
        return len(self.steps) > FEW_STEPS


_remembered: dict[int, tuple[tuple[Any, ...], Outline]] = {}


def is_remembered(parent_id: int) -> bool:
    return parent_id in _remembered


def forget(parent_id: int) -> None:
    """For a parent that begins to wait: an outline may remain from a rolled-back transaction."""
    _remembered.pop(parent_id, None)


def forget_all() -> None:
    """For a transaction that is rolled back on purpose."""
    _remembered.clear()


def outline_of(parent: Execution) -> Outline:
    """Also gives the parent its `LARGE_FIELDS`, if it was read without them."""
    # The id and the attempt's number are not enough, since a restored database reuses ids.
    attempt = (parent.launch_key, parent.attempt, parent.attempt_started_at)
    remembered_attempt, outline = _remembered.pop(parent.pk, (None, None))
    if outline is None or remembered_attempt != attempt:
        outline = Outline(parent)
    vars(parent).update(outline.fields)
    if outline.is_long:
        _remembered[parent.pk] = (attempt, outline)
        if len(_remembered) > _MOST_REMEMBERED:
            del _remembered[next(iter(_remembered))]
    return outline
