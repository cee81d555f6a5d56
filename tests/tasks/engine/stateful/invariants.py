"""What must hold after every move. Each function is given the ledger."""

from collections import Counter

from tasks.models import Attention, Tally
from tests.tasks.engine.stateful import readiness
from tests.tasks.engine.stateful.estate import DAILY
from tests.tasks.engine.stateful.ledger import BY_THE_CLOCK, LIVE, SUCCESSES, URGENCY

_GUARANTEES = []


def guarantee(function):
    _GUARANTEES.append(function)
    return function


def check(ledger):
    for function in _GUARANTEES:
        function(ledger)


@guarantee
def no_attempt_is_claimed_twice(ledger):
    for claim in ledger.new_claims:
        *earlier, _ = claims = claim.run.claims
        assert [each.number for each in claims] == list(range(1, len(claims) + 1))
        assert all(each.outcome for each in earlier)


@guarantee
def only_retries_and_repeatable_start_it_again(ledger):
    for run in ledger.changed:
        was_started = run.before and run.before.status != "queued"
        if was_started and run.row.status == "queued" and run not in ledger.taken_back:
            task, last = ledger.tasks[run.row.name], run.claims[-1]
            tries = [each for each in run.claims if each.outcome != "lost" and not each.is_late]
            if last.outcome == "lost":
                assert task.repeatable, run
            else:
                assert len(tries) <= task.retries, run
                assert task.is_group or last.outcome in ("error", "timeout", "skipped"), run


@guarantee
def each_due_time_has_exactly_one_record(ledger):
    """The ledger remembers pruned records, and `tallies_count_every_ending` that they count."""
    for name, due_times in ledger.due_times.items():
        records = ledger.launched_by(name, *BY_THE_CLOCK)
        backfilled = {run.row.due_at for run in ledger.launched_by(name, "backfill")}
        for due_at in due_times:
            found = [run for run in records if run.covers(due_at)]
            assert len(found) <= 1, (name, due_at)
            assert found or due_at in backfilled or due_at > ledger.planned_until, (name, due_at)


@guarantee
def a_record_stands_for_real_due_times(ledger):
    for run in ledger.changed:
        if run.row.trigger in BY_THE_CLOCK:
            covered = set(filter(run.covers, ledger.due_times[run.row.name]))
            backfilled = {each.row.due_at for each in ledger.launched_by(run.row.name, "backfill")}
            assert len(covered - backfilled) <= (run.row.skip_count or 1) <= len(covered), run


@guarantee
def a_lock_or_a_turn_has_one_holder(ledger):
    for claim in ledger.new_claims:
        if claim.number == 1:
            holders = [other for other in ledger.rivals(claim.run) if other.holds_its_place]
            assert not holders, claim


@guarantee
def a_pool_is_never_overdrawn(ledger):
    for claim in ledger.new_claims:
        if claim.number == 1:
            holders = [run for run in ledger.runs.values() if run.holds_its_place]
            assert not ledger.overdraws_the_pool(claim.run, holders), claim


@guarantee
def nothing_starts_before_its_waits_are_met(ledger):
    for claim in ledger.new_claims:
        run = claim.run
        if claim.number == 1 and not claim.carried_status and run not in ledger.decisions.forced:
            assert readiness.waits_are_met(ledger, run), claim


@guarantee
def an_output_is_read_from_the_latest_run(ledger):
    for claim in ledger.new_claims:
        if claim.number == 1 and claim.does_work and claim.task.reads_the_output:
            expected = readiness.outputs_for(ledger, claim.run)
            assert (claim.run.row.taken_outputs or {}) == expected, claim


@guarantee
def nothing_held_skipped_or_unapproved_starts(ledger):
    for claim in (claim for claim in ledger.new_claims if not claim.carried_status):
        assert not ledger.decisions.is_held(claim.run), claim
        assert not ledger.decisions.is_skipped(claim.run), claim
        assert not readiness.awaits_approval(ledger, claim.run), claim
        assert claim.run not in ledger.decisions.rejected, claim


@guarantee
def a_hold_loses_no_date(ledger):
    for run in ledger.changed:
        if run.before and run.before.status == "queued" and ledger.decisions.is_held(run):
            assert run.row.reason != "no_slot", run
            assert run.row.phase != "wait" or ledger.decisions.is_skipped(run), run


@guarantee
def a_skipped_date_waits_only_for_its_turn(ledger):
    for run in ledger.with_status("queued"):
        if ledger.decisions.is_skipped(run) and not run.carried_status:
            assert readiness.awaits_its_input(ledger, run), run


@guarantee
def only_what_someone_chose_counts_as_done_without_running(ledger):
    for run in ledger.changed:
        if run.row.set_ok_by:
            assert any(each.line == run.line for each in ledger.decisions.set_ok), run
        if run.was_skipped_by_hand and not run.claims:
            assert (run.row.name, run.date) in ledger.decisions.skips, run


@guarantee
def the_dashboard_shows_each_failed_date_and_no_other(ledger):
    rows = Attention.objects.filter(kind__in=Attention.FAILURES)
    shown = Counter(rows.values_list("task__name", "date"))
    for place in {(r.row.name, r.date) for r in ledger.runs.values() if r.row.name in DAILY}:
        run = readiness.latest(ledger, *place)
        if run and run.counts_as_done:
            assert not shown[place], run
        elif run and run.has_failed and not run.row.failed_step:
            assert shown[place] or place in ledger.decisions.acknowledged, run


@guarantee
def nothing_is_claimed_during_maintenance(ledger):
    for claim in ledger.new_claims:
        assert not ledger.is_in_maintenance(claim.task), claim


@guarantee
def nothing_stopped_or_inactive_is_claimed(ledger):
    for claim in ledger.new_claims:
        assert claim.task.active, claim
        assert not claim.run.row.stopped_by, claim


@guarantee
def no_slot_idles_while_something_could_run(ledger):
    if not ledger.has_idle_slot:
        return
    holders = {run for run in ledger.runs.values() if run.holds_its_place}
    ready = [run for run in ledger.with_status("queued") if not readiness.is_kept_back(ledger, run)]
    resting = set(filter(ledger.is_resting, ready))
    for run in (run for run in ready if run not in resting):
        # Those ahead of it may have reserved what it needs. Each must have its own reason to wait.
        in_the_way = holders | resting | {other for other in ready if ledger.is_ahead(other, run)}
        is_shut_out = in_the_way.intersection(ledger.rivals(run))
        assert is_shut_out or ledger.overdraws_the_pool(run, in_the_way), run


@guarantee
def the_most_urgent_is_claimed_first(ledger):
    for claim in ledger.new_claims:
        for run in ledger.with_status("queued"):
            priority = ledger.tasks[run.row.name].priority
            if URGENCY.index(priority) > URGENCY.index(claim.task.priority):
                is_shut_out = ledger.rivals(run) or ledger.pool_users([run])
                is_kept_back = ledger.is_resting(run) or readiness.is_kept_back(ledger, run)
                assert is_shut_out or is_kept_back, (claim, run)


@guarantee
def steps_in_a_row_start_in_order(ledger):
    """The members of a sequential group, and blocking dependencies."""
    for run in (claim.run for claim in ledger.new_claims if claim.run.parent):
        parent, is_member = run.launching_claim.task, run.kind == "member"
        if run.kind == "non_blocking" or (is_member and parent.mode == "parallel"):
            continue
        names = parent.steps_of_kind(run.kind)
        for name in names[: names.index(run.row.name)]:
            earlier = run.parent.step(name, run.row.parent_attempt)
            if not earlier:
                assert ledger.has_done_in_line(run.line, name), (run, name)
            elif is_member and parent.continue_on_error:
                assert not earlier.is_live, (run, earlier)
            else:
                is_done = earlier.row.status in SUCCESSES or earlier.counts_as_done
                assert is_done or earlier.row.reason == "inactive", run


@guarantee
def succeeded_work_is_not_run_again(ledger):
    """Neither by a resume nor by a group's retry."""
    for claim in ledger.new_claims:
        if claim.does_work:
            run, root = claim.run, claim.run.root
            assert run.path not in root.inherited_work, claim
            # A result that came late may have come after the retry was decided.
            done = [o for o in root.family if o.did_its_work and not o.claims[-1].is_late]
            assert run.path not in [other.path for other in done], claim


@guarantee
def ok_means_that_it_ran(ledger):
    for run in ledger.changed:
        if run.row.status in SUCCESSES:
            last = run.claims[-1]
            if last.outcome == "skipped":
                # Work that was not needed still runs its dependencies, and warns if one fails.
                assert run.row.status == "warning", run
                assert run.has_failed, run
                continue
            assert last.outcome in SUCCESSES, run
            if last.carried_status:
                same = [r for r in ledger.runs.values() if r.line == run.line and r is not run]
                done = [r for r in same if r.row.own_status in SUCCESSES or r.counts_as_done]
                names = [r.row.name for r in done + [r for r in same if r.was_skipped_by_hand]]
                assert run.row.name in names, run


@guarantee
def no_workflow_succeeds_over_an_undone_step(ledger):
    for run in (run for run in ledger.changed if run.has_succeeded):
        task = run.claims[-1].task
        own_status = run.row.own_status or run.row.status
        launches_dependencies = own_status == "ok" or task.dependencies_on_warning
        for name, kind in task.steps:
            if kind != "member" and not (launches_dependencies and task.warn_on_dependency_error):
                continue
            # A group that was set to OK or skipped as a whole passes over its members.
            if kind == "member" and run.carried_status:
                continue
            if step := run.step(name, run.row.attempt):
                is_optional = kind == "non_blocking" and step.row.reason in ("condition", "paused")
                assert step.counts_as_done or step.row.reason == "inactive" or is_optional, run
            else:
                assert ledger.has_done_in_line(run.line, name), (run, name)


@guarantee
def what_has_ended_stays_as_it_is(ledger):
    for run in ledger.changed:
        before, row = run.before, run.row
        if not before or before.status in LIVE:
            continue
        if row.set_ok_by != before.set_ok_by:
            assert not before.set_ok_by
            assert (row.status, row.attempt) == (before.status, before.attempt)
        elif row.parent_attempt != before.parent_attempt:
            # Its live parent has launched the step anew.
            assert row == before._replace(parent_attempt=0)
        elif before.status == "lost" and run.claims[-1].is_late:
            assert (row.status, row.attempt) == (run.claims[-1].outcome, before.attempt)
        elif before.status == "lost":
            assert row == before._replace(stopped_by=row.stopped_by)
        else:
            # Only the record of skipped due times may grow, by further ones that are skipped alike.
            assert (before.status, before.trigger) == ("skipped", "schedule"), run
            assert (row.status, row.reason) == (before.status, before.reason)
            assert row.skip_count > before.skip_count


@guarantee
def a_status_tells_what_the_workers_have(ledger):
    for run in ledger.runs.values():
        is_with_a_worker = bool(run.claims) and not run.claims[-1].outcome
        assert (run.row.status == "running") == is_with_a_worker, run
        if run.row.status == "waiting":
            assert any(child.is_live for child in run.children), run


@guarantee
def only_whole_ended_workflows_are_pruned(ledger):
    for run in ledger.runs.values():
        assert run.is_pruned == run.root.is_pruned, run
        assert not (run.is_pruned and (run.is_live or run.holds_its_place)), run


@guarantee
def tallies_count_every_ending(ledger):
    seen, tallied = Counter(), Counter()
    for run in ledger.runs.values():
        if not run.is_live:
            seen[run.row.name, run.row.status] += run.row.skip_count or 1
    for name, status, count in Tally.objects.values_list("task__name", "status", "count"):
        tallied[name, status] += count
    assert tallied == seen
