"""What the figures were measured on."""

import os
import platform
import re
import sqlite3
import tempfile
import time
from importlib.metadata import distributions
from pathlib import Path
from statistics import median

import psutil

LIBRARIES = ("Django", "APScheduler", "django-apscheduler", "celery", "django-celery-beat")


def describe():
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = psutil.virtual_memory().total / 1e9
    versions = [f"Python {platform.python_version()}", f"SQLite {sqlite3.sqlite_version}"]
    versions += [f"{name} {it.version}" for name in LIBRARIES for it in distributions(name=name)]
    return {
        "hardware": f"{os.cpu_count()} cores of {cpu[1] if cpu else platform.machine()},"
        f" {memory:.0f} GB of memory",
        "software": ", ".join(versions),
        "fsync": _fsync_seconds(),
        "busy": psutil.cpu_percent(0.5),
    }


def _fsync_seconds():
    times = []
    with tempfile.TemporaryFile(buffering=0) as file:
        for _ in range(50):
            file.write(bytes(4096))
            began = time.perf_counter()
            os.fsync(file.fileno())
            times.append(time.perf_counter() - began)
    return median(times)
