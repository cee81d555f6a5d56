"""`dueline apply` of new tasks to an empty home, on a terminal, from its start to its exit."""

import os
import re
import subprocess
import time
from contextlib import suppress
from functools import partial

import yaml

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.support.site import DUELINE

TASKS, LARGE = 1000, 10_000
TASKS_IN_A_FILE = 10


def measure(bench):
    def of(count, files):
        return partial(_apply, bench, count, files(count))

    few, many = bench.size(TASKS), bench.size(LARGE)
    bench.take_turns(
        dueline=of(few, _one_file),
        large=of(many, _one_file),
        overlaid=of(many, _folder_and_overlay),
    )


def _tasks(count):
    return [
        {
            "name": f"task-{number}",
            "command": f"echo {number}",
            "schedules": [{"cron": f"{number % 60} {number // 60 % 24} * * *"}],
        }
        for number in range(count)
    ]


def _one_file(count):
    return {"tasks.yaml": yaml.safe_dump({"version": 1, "tasks": _tasks(count)})}


def _folder_and_overlay(count):
    tasks = _tasks(count)
    files = {
        f"base/{start}.yaml": tasks[start : start + TASKS_IN_A_FILE]
        for start in range(0, count, TASKS_IN_A_FILE)
    }
    files["prod.yaml"] = [{"name": task["name"], "retries": 2} for task in tasks]
    return {name: yaml.safe_dump({"tasks": some}) for name, some in files.items()}


def _apply(bench, count, files):
    with Dueline(bench) as dueline:
        for name, text in files.items():
            (dueline.folder / name).parent.mkdir(exist_ok=True)
            (dueline.folder / name).write_text(text)
        paths = dict.fromkeys(dueline.folder / name.partition("/")[0] for name in files)
        began = time.perf_counter()
        code, shown = _on_a_terminal([DUELINE, "apply", *paths], dueline.site.environment)
        seconds = time.perf_counter() - began
    assert code == 0, shown[-3000:]
    assert f"{count} created" in shown.replace(",", ""), shown[-3000:]
    return {"apply": seconds, "apply progress": len(set(re.findall(r"\b\d+%", _plain(shown))))}


def _plain(shown):
    return re.sub(r"\x1b\[[\d;?]*\w", " ", shown)


def _on_a_terminal(command, environment):
    screen, terminal = os.openpty()
    environment = environment | {"TERM": "xterm", "COLUMNS": "100"}
    pieces = []
    with subprocess.Popen(command, env=environment, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while piece := os.read(screen, 65536):
                pieces.append(piece)
    os.close(screen)
    return process.returncode, b"".join(pieces).decode()
