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


def measure(bench):
    def of(count):
        return partial(_apply, bench, count, _definition_file(count))

    bench.take_turns(dueline=of(bench.size(TASKS)), large=of(bench.size(LARGE)))


def _definition_file(count):
    tasks = [
        {
            "name": f"task-{number}",
            "command": f"echo {number}",
            "schedules": [{"cron": f"{number % 60} {number // 60 % 24} * * *"}],
        }
        for number in range(count)
    ]
    return yaml.safe_dump({"version": 1, "tasks": tasks})


def _apply(bench, count, text):
    with Dueline(bench) as dueline:
        (path := dueline.folder / "tasks.yaml").write_text(text)
        began = time.perf_counter()
        code, shown = _on_a_terminal([DUELINE, "apply", path], dueline.site.environment)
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
