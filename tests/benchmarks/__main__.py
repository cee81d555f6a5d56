import argparse
import tempfile
import time
from pathlib import Path

from tests.benchmarks import machine
from tests.benchmarks.bench import Bench, say
from tests.benchmarks.figures import CONTENDERS, Figures
from tests.benchmarks.parts import (
    apply,
    burst,
    chatty,
    day,
    fan_out,
    folder,
    foresight,
    group,
    idle,
    imports,
    launches,
    lock,
    pages,
    pruning,
    ssh,
    statements,
    steady,
    stop,
    transfer,
    upgrade,
    waits,
)
from tests.benchmarks.report import Report

PARTS = {
    "burst": burst.measure,
    "steady": steady.measure,
    "idle": idle.measure,
    "workflow": launches.measure_workflow,
    "group": group.measure,
    "waits": waits.measure,
    "fan-out": fan_out.measure,
    "launch": launches.measure_launch,
    "ssh": ssh.measure,
    "transfer": transfer.measure,
    "chatty": chatty.measure,
    "stop": stop.measure,
    "lock": lock.measure,
    "pages": pages.measure,
    "prediction": foresight.measure_prediction,
    "warnings": foresight.measure_warnings,
    "day": day.measure_speed,
    "risk-watch": day.measure_watch,
    "apply": apply.measure,
    "imports": imports.measure,
    "statements": statements.measure,
    "folder": folder.measure,
    "pruning": pruning.measure,
    "upgrade": upgrade.measure,
}


def read_arguments():
    parser = argparse.ArgumentParser(
        "scripts/benchmark",
        description="Measures Dueline beside a bare thread pool, django-apscheduler and Celery,"
        " and prints a Markdown table. Paths count from the repository's root.",
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    add("--runs", type=int, default=3, help="of each contender in each part (3)")
    add(
        "--only",
        type=lambda text: text.split(","),
        default=CONTENDERS,
        metavar="NAME,NAME",
        help=f"of {', '.join(CONTENDERS)}; large is Dueline at a part's larger size",
    )
    add("--shrink", type=int, default=1, metavar="N", help="divide the sizes by N, for a trial")
    add("--figures", type=Path, metavar="JSON", help="keep the raw figures here, beside its others")
    add("--chart", type=Path, metavar="SVG", help="draw the chart")
    add("--report", action="store_true", help="measure nothing, and report what --figures holds")
    add("--manual", action="store_true", help="leave out the targets, as the manual does")
    arguments = parser.parse_args()
    for given, known in [(arguments.parts, PARTS), (arguments.only, CONTENDERS)]:
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    if min(arguments.runs, arguments.shrink) < 1:
        parser.error("--runs and --shrink must be at least 1")
    for path in filter(None, [arguments.figures, arguments.chart]):
        if not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    if arguments.figures and arguments.figures.exists():
        figures = Figures.load(arguments.figures)
        if not arguments.report and figures.shrink != arguments.shrink:
            parser.error(f"{arguments.figures} was measured with --shrink {figures.shrink}")
        return arguments, figures
    if arguments.report:
        parser.error("--report needs --figures with a file that exists")
    return arguments, Figures(arguments.shrink)


def measure(arguments, figures):
    """Whether all of it could be measured."""
    with tempfile.TemporaryDirectory(prefix="dueline-benchmark-") as scratch:
        bench = Bench(Path(scratch), figures, arguments.runs, arguments.only)
        for name in arguments.parts or PARTS:
            began, figures.machines[name] = time.monotonic(), machine.describe()
            say(f"{name}, on a machine that is {figures.machines[name]['busy']:.0f}% busy")
            with bench.going_on_after_failure():
                PARTS[name](bench)
            say(f"{name} took {time.monotonic() - began:.0f} s")
            if arguments.figures:
                figures.save(arguments.figures)
    return not bench.has_failed


def main():
    arguments, figures = read_arguments()
    is_complete = arguments.report or measure(arguments, figures)
    print(Report(figures, arguments.manual))
    if arguments.chart:
        from tests.benchmarks import chart

        chart.draw(figures, arguments.chart)
    if not is_complete:
        raise SystemExit("Some runs failed: see above. The table lacks them, or has earlier ones.")


if __name__ == "__main__":
    main()
