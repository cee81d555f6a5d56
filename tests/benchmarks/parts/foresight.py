"""How true the predictions are: the end of a real night, and the warnings over many nights."""

import itertools
import json
import math
import time
from datetime import datetime
from statistics import median
from typing import NamedTuple

from tests.benchmarks.batches import HOUR, KNOWN_NIGHTS, MINUTE, Batch
from tests.benchmarks.bench import say
from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.jobs import PERIOD, Journal

TASKS = 200
REAL_SECONDS = 180
#: Enough to start a worker and to ask for the prediction.
LEAD = 20

#: By the seed of a batch: its deadline is this long after its typical end. The watch's rules were
#: chosen on the seeds 0 to 3. Whoever changes them should report from fresh seeds again.
MARGINS = {100: 15 * MINUTE, 101: 30 * MINUTE, 102: 45 * MINUTE, 103: 60 * MINUTE}
#: Each batch's nights. A delay breaks the deadline, is absorbed, or does not come.
NIGHTS = ["broken", "calm", "broken", "absorbed"] * 3
#: A worker looks each 20 s, which would make this part take several times as long.
LOOK_EVERY = 2 * MINUTE


class Night(NamedTuple):
    #: Seconds before the deadline, and so negative after it.
    spared: float
    warned: float | None


def measure_prediction(bench):
    seeds = itertools.count()
    bench.take_turns(dueline=lambda: _real_night(bench, next(seeds)))


def _real_night(bench, seed):
    batch = Batch(bench.size(TASKS), seed, bench.size(REAL_SECONDS))
    with Dueline(bench) as dueline:
        call, ends = dueline.inside.call, Journal(dueline.folder / "ends")
        night = enumerate(batch.night())
        commands = [f"sleep {seconds:.3f} && {ends.job(n).command}" for n, seconds in night]
        first = int(time.time()) - KNOWN_NIGHTS * PERIOD
        call("dueline_nights:store", batch, first, commands)
        _get_to_know(dueline, batch, first)
        due = math.ceil(time.time() + LEAD)
        call("dueline_nights:make_due", due)
        dueline.start()
        date = call("dueline_nights:business_date", due)
        day = dueline.site.command("day", "--date", date, "--json")
        assert time.time() < due, "the prediction came after the night had begun"
        expected = [row["expected_end"] for row in json.loads(day.stdout)["tasks"]]
        predicted = max(map(datetime.fromisoformat, expected)).timestamp() - due
        assert ends.wait_for(len(commands), LEAD + REAL_SECONDS), "a task was lost"
        real = max(ends.starts().values()) - due
    return {"night": real, "predicted": predicted, "prediction error": abs(predicted / real - 1)}


def _get_to_know(dueline, batch, first):
    for count in range(KNOWN_NIGHTS):
        dueline.inside.call("dueline_nights:play", first + count * PERIOD, batch.night())


def measure_warnings(bench):
    """No real clock is read, so every run would give the same figures."""
    if bench.wants("dueline"):
        nights = [each for seed in MARGINS for each in _watched_nights(bench, seed)]
        for name, value in tally(nights).items():
            bench.figures.record(name, "dueline", [value])


def _watched_nights(bench, seed):
    batch = Batch(bench.size(TASKS), seed, 4 * HOUR)
    allowed = round((batch.typical_length() + MARGINS[seed]) / MINUTE) * MINUTE
    first = int(time.time()) // PERIOD * PERIOD + HOUR
    with Dueline(bench) as dueline:
        call = dueline.inside.call
        call("dueline_nights:store", batch, first)
        call("dueline_nights:set_deadlines", {-1: first + allowed})
        _get_to_know(dueline, batch, first)
        for count, kind in enumerate(NIGHTS, KNOWN_NIGHTS):
            is_calm = kind == "calm"
            night = batch.night() if is_calm else batch.delayed_night(allowed, kind == "broken")
            end, warned = call("dueline_nights:play", first + count * PERIOD, night, LOOK_EVERY)
            told = "none" if warned is None else f"{(allowed - warned) / MINUTE:.0f} min before"
            say(f"  batch {seed}, {kind}: {(allowed - end) / MINUTE:.1f} min spare, warning {told}")
            yield Night(allowed - end, None if warned is None else allowed - warned)


def tally(nights):
    """A night counts by how it ended on the engine, whatever it was drawn for."""
    missed = [night for night in nights if night.spared < 0]
    met = [night for night in nights if night.spared >= 0]
    leads = [night.warned for night in missed if night.warned is not None and night.warned > 0]
    false = [night.spared for night in met if night.warned is not None]
    figures = {"nights missed": len(missed), "foreseen": len(leads) / len(missed)}
    figures |= {"nights met": len(met), "false alarms": len(false) / len(met)}
    if leads:
        figures |= {"median warning": median(leads), "least warning": min(leads)}
    return figures | ({"spared after alarm": max(false)} if false else {})
