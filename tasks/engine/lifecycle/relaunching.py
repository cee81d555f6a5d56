"""Lets a live workflow go on in place, once a step that had failed in it is set to OK.

An execution that has ended is never opened again. Its live parent launches the step anew instead,
and that passes the gates like any other. The old row stays in the history with the parent's attempt
0, so the parent no longer counts it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime

from django.db.models import Q
from django.utils.translation import gettext as _

from tasks.db import bulk
from tasks.details import wordings
from tasks.engine.lifecycle import propagation, steps, transitions, workflow
from tasks.engine.lifecycle.handlers import plan_for_next_try
from tasks.engine.lifecycle.resumption import plan_after
from tasks.engine.lifecycle.step_tree import StepTree
from tasks.engine.lifecycle.workflow import Kind, Move
from tasks.engine.queue import drafts, journal
from tasks.errors import Refused
from tasks.models import Execution, Reason, Status
from tasks.models.status import FAILURES, Phase


class Family:
    """The executions of one workflow, as they stand after `step` has been set to OK."""

    def __init__(self, step: Execution) -> None:
        root_id = step.root_id or step.pk
        rows = Execution.objects.filter(Q(pk=root_id) | Q(root=root_id))
        # The row lock keeps a claim from starting a group's retry while its plan is changed.
        locked = propagation.locked_by_id(list(rows.live().values_list("pk", flat=True)))
        ended = rows.exclude(finished_at=None).defer("result", "given", "secret_values")
        self._rows = {row.pk: row for row in sorted([*ended, *locked], key=lambda row: row.pk)}
        self.root, self._step = self._rows[root_id], self._rows[step.pk]
        self._top = self._top_of(self._step)
        #: The step's failure kept it from launching its own dependencies.
        self.owes_dependencies = "done" not in plan_after(self._step)

    @property
    def has_live_parent(self) -> bool:
        return self._top.parent_id is not None

    def has_work_left(self) -> bool:
        """Whether the step's failure has kept anything from running, or from succeeding."""
        top = self._top
        if self.owes_dependencies:
            return True
        if top is self._step or "done" in plan_after(top):
            return False
        # A parent that does not warn of its dependencies has succeeded in spite of them.
        return not (top.has_succeeded or top.is_not_needed) or bool(self._skipped_for_it())

    def go_on_in_place(self, now: datetime) -> None:
        parent = self._parent_of(self._top)
        if why := self._why_settled(self._top, now):
            raise Refused(why % parent.pk)
        if parent.status == Status.QUEUED:
            parent.resume_plan = plan_for_next_try(parent)
            parent.save(update_fields=["resume_plan"])
            return
        tops = {self._top_of(row) for row in self._skipped_for_it()} - {self._top}
        tops |= {self._top} if self.has_work_left() else set()
        self._launch_anew([row for row in tops if self._may_be_replaced(row, now)], now)

    def _launch_anew(self, old: list[Execution], now: datetime) -> None:
        old.sort(key=lambda row: row.pk)
        last_kept = self._last_items_kept(set(old))
        new = [
            draft
            for row in old
            if not _awaits_its_turn(row, last_kept)
            for draft in _drafts_like(row, self._parent_of(row), now)
        ]
        for row in old:
            # The step's next launch needs the key.
            row.parent_attempt, row.launch_key = 0, f"replaced:{row.pk}"
            journal.note_event(row, wordings.LAUNCHED_ANEW(execution=self._step.pk), now)
        bulk.update(old, ["parent_attempt", "launch_key"])
        journal.save(old)
        if new:
            transitions.enqueue(new, now)
        for pk in sorted({row.parent_id or 0 for row in old}):
            # Each is read afresh, since the move of one may have moved another.
            parents = propagation.locked_by_id([pk])
            propagation.save_and_propagate([row for row in parents if row.is_live], now)

    def _skipped_for_it(self) -> set[Execution]:
        """The steps that were skipped because of the step, or because of one of those."""
        by_cause = defaultdict(list)
        for row in self._rows.values():
            if row.reason == Reason.DEPENDENCY and row.item is None and self._is_current(row):
                for sentence in row.coded_detail.sentences:
                    for task in sentence.path:
                        by_cause[task.id].append(row)
        tree, found = StepTree(self.root.task), set()
        to_follow, seen = [self._step], set()
        while to_follow:
            if (top := self._top_of(to_follow.pop())) not in seen:
                seen.add(top)
                for task_id in tree.with_steps(top.task_id):
                    found.update(skipped := by_cause.pop(task_id, []))
                    to_follow += skipped
        return found | set(self._items_skipped_for_it())

    def _items_skipped_for_it(self) -> Iterator[Execution]:
        if self._step.item is None:
            return
        items = [row for row in self._rows.values() if row.parent_id == self._step.parent_id]
        items = [row for row in items if row.item is not None and self._is_current(row)]
        failures = sum(row.status in FAILURES and not row.set_ok_by for row in items)
        for row in items:
            for code, values in row.coded_detail.sentences:
                if code == wordings.TOO_MANY_FAILED.code and failures < values["count"]:
                    yield row

    def _last_items_kept(self, replaced: Collection[Execution]) -> dict[int | None, int]:
        """By parent: the index of its last item that stays as it is."""
        last: dict[int | None, int] = defaultdict(lambda: -1)
        for row in self._rows.values():
            if row.item is not None and row not in replaced and self._is_current(row):
                last[row.parent_id] = max(last[row.parent_id], row.step or 0)
        return last

    def _may_be_replaced(self, top: Execution, now: datetime) -> bool:
        if top.parent_id is None or self._why_settled(top, now):
            return False
        return self._parent_of(top).status == Status.WAITING

    def _why_settled(self, top: Execution, now: datetime) -> str:
        """Why the live parent of `top` can no longer take notice of it. It takes that one's id."""
        parent = self._parent_of(top)
        if workflow.is_cut_short(parent, now):
            return _("Execution %d is being stopped. Set this to OK once that has ended.")
        if top.step is None or not self._is_current(self._step) or not self._is_current(top):
            return _("Execution %d is trying its steps again. Wait for that to end.")
        if parent.own_status and parent.steps[top.step]["kind"] == Kind.MEMBER:
            return _(
                "Execution %d has gone on to the dependencies that follow its failure. "
                "Set this to OK once that has ended."
            )
        return ""

    def _top_of(self, row: Execution) -> Execution:
        """The highest execution from this one up that has ended, as have all between them."""
        while row.parent_id and not self._parent_of(row).is_live:
            row = self._parent_of(row)
        return row

    def _is_current(self, row: Execution) -> bool:
        """Whether it belongs to its parent's latest attempt, and so on up to a live execution."""
        while row.parent_id and not row.is_live:
            if row.parent_attempt != (row := self._parent_of(row)).attempt:
                return False
        return True

    def _parent_of(self, row: Execution) -> Execution:
        return self._rows[row.parent_id or 0]


def _awaits_its_turn(old: Execution, last_items_kept: dict[int | None, int]) -> bool:
    """Whether its parent launches it by itself: steps in order, and items after the last one."""
    if old.item is not None:
        return (old.step or 0) > last_items_kept[old.parent_id]
    return old.reason == Reason.DEPENDENCY and old.phase != Phase.WAIT


def _drafts_like(old: Execution, parent: Execution, now: datetime) -> list[Execution]:
    """Drafts of the same step, which do not do again what `old` has done."""
    new = steps.drafts_for([(parent, Move(launch=[old.step or 0]))], now)
    if old.target and new[0].is_live:
        # Of a step that runs on every worker, only this worker's part is replaced.
        new = new[:1]
        vars(new[0]).update(
            drafts.queue_fields(new[0].task, old.target, old.item), target=old.target
        )
    plan = plan_for_next_try(old) if old.attempt else old.resume_plan
    for draft in new:
        draft.launch_key = f"anew:{old.pk}" + (f"@{draft.target}" if draft.target else "")
        draft.resume_plan, draft.is_needed = plan, "needed" in plan or None
    return new
