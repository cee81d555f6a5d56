"""Ways to take a guard out of Dueline, to show that the drill notices."""

from dataclasses import replace
from functools import partial
from pkgutil import resolve_name


def doubt_every_start():
    from tasks.runtime.keeper import spools

    spools.look = lambda *_: spools.Sighting("never started")


def adopt_nothing():
    from tasks.worker import orphans

    orphans.kind_of_work = lambda _: orphans.Kind.IN_WORKER


def forget_skips():
    from tasks.engine.lifecycle import merged_skips

    merged_skips.merge = lambda new, now: ([row for row in new if row.is_live or row.parent_id], [])


def open_gate(name):
    resolve_name(f"tasks.engine.queue.gates.{name}").blocker = lambda *_: None


def allow_overlap():
    from tasks.engine.queue.gates import overlap

    open_gate("overlap:Overlap")
    overlap.skips_if_overlapped = lambda _: False


def ignore_holds():
    from django.db.models import Q

    from tasks.engine.queue.gates.hold import HeldRetries

    open_gate("hold:Holds")
    HeldRetries.closed = lambda *_: Q(pk=0)


def ignore_approvals():
    from tasks.engine.controls import preparation

    open_gate("approval:Approvals")
    preparation._needs_approval = lambda *_: False


def misread_outputs():
    from tasks.engine.waits.outputs import OutputReader

    read = OutputReader.read
    OutputReader.read = lambda *given: dict.fromkeys(read(*given) or (), "0") or None


def record_all_as_done():
    from tasks.engine.days import record
    from tasks.models import Standing

    record.outcome_of = lambda _: Standing.Outcome.SUCCEEDED


def show_all_as_done():
    from tasks.outlook.day import State, rows

    rows.state_of = lambda _: State.DONE


def skip_output_on_adoption():
    from tasks.worker import adopter

    progress = adopter._progress

    def too_far(attempt):
        true = progress(attempt)
        return replace(true, output_offset=true.output_offset + len("out 1\n"))

    adopter._progress = too_far


GUARDS = {
    "at-most-once": doubt_every_start,
    "adoption": adopt_nothing,
    "skip-records": forget_skips,
    "waits": partial(open_gate, "waits:Waits"),
    "pools": partial(open_gate, "pools:Pools"),
    "overlap": allow_overlap,
    "holds": ignore_holds,
    "approval": ignore_approvals,
    "inputs": misread_outputs,
    "record": record_all_as_done,
    "day": show_all_as_done,
    "output": skip_output_on_adoption,
}


def take_out(guards):
    for guard in guards:
        GUARDS[guard]()
