import argparse
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from tests.benchmarks import burst
from tests.support.postgresql import PostgreSQL
from tests.support.site import Site


def fsync_milliseconds():
    times = []
    with tempfile.TemporaryFile(buffering=0) as file:
        for _ in range(50):
            file.write(bytes(4096))
            began = time.perf_counter()
            os.fsync(file.fileno())
            times.append(time.perf_counter() - began)
    return median(times) * 1000


def compare_bursts(count, runs):
    seconds = defaultdict(list)
    with PostgreSQL(durable=True) as server:
        contenders = {
            "Bare thread pool": lambda folder: burst.thread_pool(folder, count),
            "Dueline, SQLite": lambda folder: burst.dueline(folder, count),
            "Dueline, PostgreSQL": lambda folder: burst.dueline(
                folder, count, server.url(server.create_database())
            ),
        }
        # In turns, so that a change in the machine's load falls on all alike.
        for _ in range(runs):
            for name, measure in contenders.items():
                with tempfile.TemporaryDirectory() as folder:
                    seconds[name].append(measure(Path(folder)))
    floor = median(seconds["Bare thread pool"])
    print(f"| {count:,} due at once, to the last start | Median | Range | Times the floor |")
    print("|---|---|---|---|")
    for name, times in seconds.items():
        middle, spread = median(times), f"{min(times):.2f} to {max(times):.2f} s"
        print(f"| {name} | {middle:.2f} s | {spread} | {middle / floor:.1f} |")


def main():
    parser = argparse.ArgumentParser("scripts/benchmark")
    parser.add_argument("what", choices=["burst", "folder", "history"], nargs="?", default="burst")
    parser.add_argument("--tasks", type=int, default=1000, help="how many are due in a burst")
    parser.add_argument("--runs", type=int, default=3, help="how many bursts")
    arguments = parser.parse_args()
    fsync, load = fsync_milliseconds(), os.getloadavg()[0]
    print(f"{os.cpu_count()} cores, fsync {fsync:.2f} ms, load {load:.1f}")
    if arguments.what == "burst":
        compare_bursts(arguments.tasks, arguments.runs)
        return
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder), echo=False) as site:
        site.command("migrate")
        site.adopt()
        from tests.benchmarks import scale

        getattr(scale, arguments.what)(site)


main()
