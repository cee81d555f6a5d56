"""What keeps a queued run from starting, before turns, locks and pools come into it."""

from tests.tasks.engine.stateful.estate import DAY, FIRST_DATE, SOURCE, due_time


def latest(ledger, name, day):
    """The run that says how a daily task stands on a date: a live one, or else the newest."""
    runs = [
        run
        for run in ledger.runs_of[name]
        if (run.date == day or run.covers(due_time(name, day)))
        and run.row.reason != "overlap"
        and not run.is_withdrawn
    ]
    return max(runs, key=lambda r: (r.is_live or r.holds_its_place, r.row.pk), default=None)


def is_met(ledger, waiter, wait):
    if wait.date == "previous" and waiter.date == FIRST_DATE:
        return True
    day = waiter.date - DAY if wait.date == "previous" else waiter.date
    run = latest(ledger, wait.task, day)
    if run is None:
        is_overlapped = any(
            each.row.reason == "overlap" and each.covers(due_time(wait.task, day))
            for each in ledger.runs_of[wait.task]
        )
        return wait.ends == "any" and is_overlapped
    if run.is_live or run.holds_its_place:
        return False
    if wait.ends == "failure":
        return run.has_failed
    # A handler that had nothing to handle ends its branch for that date alone.
    is_passed_over = wait.date == "previous" and run.row.reason == "not_needed"
    return wait.ends == "any" or run.counts_as_done or is_passed_over


def waits_are_met(ledger, run):
    entries = ledger.tasks[run.row.name].waits
    return all(any(is_met(ledger, run, wait) for wait in entry) for entry in entries)


def awaits_its_input(ledger, run):
    return not run.claims and run not in ledger.decisions.forced and not waits_are_met(ledger, run)


def outputs_for(ledger, run):
    """What it would read if it started now."""
    source = ledger.tasks[run.row.name].reads_the_output and latest(ledger, SOURCE, run.date)
    outputs = source and source.counts_as_done and source.row.outputs
    return {f"{SOURCE}.run": outputs["run"]} if outputs else {}


def note_approval(ledger, run):
    ledger.decisions.approved[run] = ledger.revisions[run.row.name], outputs_for(ledger, run)


def void_outdated_approvals(ledger):
    for run, (revision, outputs) in list(ledger.decisions.approved.items()):
        would_read = not run.claims and not awaits_its_input(ledger, run)
        has_other_input = would_read and outputs != outputs_for(ledger, run)
        if has_other_input or revision != ledger.revisions[run.row.name]:
            del ledger.decisions.approved[run]


def awaits_approval(ledger, run):
    name, is_approved = run.row.name, run in ledger.decisions.approved
    return ledger.tasks[name].needs_approval and not run.carried_status and not is_approved


def is_kept_back(ledger, run):
    # One that is skipped, and only launches its dependencies, has nothing left to keep back.
    if run.carried_status == "skipped":
        return False
    is_held = ledger.decisions.is_held(run)
    return is_held or awaits_its_input(ledger, run) or awaits_approval(ledger, run)
