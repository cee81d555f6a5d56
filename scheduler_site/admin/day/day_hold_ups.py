"""Which of the Day's tasks an operator should look at first."""

from tasks.outlook.day import Day, Row, State

#: Gates at which a task waits for other tasks, which are then the ones to look at.
_BEHIND_OTHERS = ("waits", "overlap", "locks", "pools")


def needs_attention(row: Row) -> bool:
    return row.state in (State.FAILED, State.NOT_RUN) or row.is_at_risk


def hold_ups(day: Day) -> list[Row]:
    """What has failed, where the critical path stands, and what no other task's end will free."""
    by_id = {row.task.pk: row for row in day.rows}
    paths = [day.critical_path]
    paths += [row.deadline.path for row in day.deadlines if row.deadline and row.is_at_risk]
    workflows = {row.workflow_id for row in day.rows}
    fronts = []
    for path in paths:
        undone = [by_id[pk] for pk in path if pk in by_id and by_id[pk].state != State.DONE]
        # A workflow is held up by its step.
        front = next((row for row in undone if row.task.pk not in workflows), None)
        if front and front.state != State.COMING:
            fronts.append(front)
    broken = [row for row in day.rows if row.state in (State.FAILED, State.NOT_RUN)]
    broken.sort(key=lambda row: (not row.is_critical, row.state != State.FAILED))
    awaiting = {edge.target for edge in day.edges if by_id[edge.source].state != State.DONE}
    stuck = [
        row
        for row in day.rows
        if row.state == State.WAITING
        and row.run.blocked_by is not None
        and (row.run.blocked_by not in _BEHIND_OTHERS or _waits_outside(row, awaiting))
    ]
    causes = [by_id[pk] for pk in causes_of(day) if pk in by_id]
    held = [row for row in day.rows if row.will_be_held]
    away = [row for row in day.rows if row.is_out_of_touch]
    found = (*fronts[:1], *broken, *away, *causes, *fronts, *stuck, *held)
    return list({row.task.pk: row for row in found}.values())


def causes_of(day: Day) -> dict[int, str]:
    """The tasks that are to blame for a deadline at risk, each with what it did, less its name."""
    deadlines = [row.deadline for row in day.deadlines if row.deadline and row.is_at_risk]
    names = {row.task.pk: row.task.name for row in day.rows}
    return {
        each.cause_id: each.because.removeprefix(f"{names[each.cause_id]} ")
        for each in deadlines
        if each.cause_id and each.cause_id in names
    }


def _waits_outside(row: Row, awaiting: set[int]) -> bool:
    """Such as for a file, an earlier date or another project's task."""
    return row.run.blocked_by == "waits" and row.task.pk not in awaiting
