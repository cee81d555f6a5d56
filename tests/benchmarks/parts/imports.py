"""Each importer on many jobs, from its start to its exit: its time and its most memory."""

import json
import subprocess
import sys
import time
from functools import partial

from tests.support.site import DUELINE, Site

JOBS = 10_000
#: A child's peak starts at its parent's size, so a small process starts it.
_PEAK = """\
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def _clock(number):
    """No two neighbours share a schedule, so that no cache hides its cost."""
    return number // 60 % 24, number % 60, number // 1440 % 7


def _jil(count):
    def job(number):
        hour, minute, weekday = _clock(number // 10)
        box = f"job-{number - number % 10}"
        if not number % 10:
            day = ("su", "mo", "tu", "we", "th", "fr", "sa")[weekday]
            return (
                f"insert_job: {box}   job_type: BOX\ndate_conditions: 1\n"
                f'days_of_week: {day}\nstart_times: "{hour:02}:{minute:02}"\n'
            )
        return (
            f"insert_job: job-{number}   job_type: CMD\nbox_name: {box}\n"
            f"command: /srv/bin/load {number}\nmachine: host-{number % 50}\nowner: batch\n"
            f'description: "Loads part {number}"\nn_retrys: 2\nterm_run_time: 30\n'
            + (f"condition: s(job-{number - 1})\n" if number % 10 > 1 else "")
        )

    return {"jobs.jil": "\n".join(map(job, range(count)))}


def _rundeck_yaml(count):
    job = """\
- name: job-{0}
  group: nightly
  description: Loads part {0}
  schedule: {{crontab: "0 {2} {1} ? * {3} *"}}
  options:
    - {{name: region, value: north}}
  sequence:
    keepgoing: false
    commands:
      - exec: /srv/bin/load {0} ${{option.region}}
      - exec: /srv/bin/check {0}
"""
    return {"jobs.yaml": _numbered(job, count)}


def _rundeck_xml(count):
    job = """\
<job><name>job-{0}</name><group>nightly</group><description>Loads part {0}</description>
  <schedule crontab="0 {2} {1} ? * {3} *"/>
  <context><options><option name="region" value="north"/></options></context>
  <sequence keepgoing="false">
    <command><exec>/srv/bin/load {0} ${{option.region}}</exec></command>
    <command><exec>/srv/bin/check {0}</exec></command>
  </sequence>
</job>
"""
    return {"jobs.xml": f"<joblist>\n{_numbered(job, count)}</joblist>\n"}


def _numbered(job, count):
    clocks = enumerate(map(_clock, range(count)))
    return "".join(job.format(n, hour, minute, day + 1) for n, (hour, minute, day) in clocks)


def _systemd(count):
    files = {}
    for number in range(count):
        hour, minute, weekday = _clock(number)
        day = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat")[weekday]
        files[f"job-{number}.timer"] = (
            f"[Timer]\nOnCalendar={day} {hour}:{minute} Europe/Madrid\nPersistent=true\n\n"
            "[Install]\nWantedBy=timers.target\n"
        )
        files[f"job-{number}.service"] = (
            f"[Unit]\nDescription=Loads part {number}\nAfter=network-online.target\n\n"
            "[Service]\nType=oneshot\nUser=batch\nEnvironment=REGION=north\n"
            f"ExecStart=/srv/bin/load {number} ${{REGION}}\nTimeoutStartSec=30min\n"
        )
    return files


def _celery_beat(count):
    rows = []
    for number in range(count):
        crontab = dict(
            zip(("hour", "minute", "day_of_week"), map(str, _clock(number)), strict=True)
        )
        crontab |= {"day_of_month": "*", "month_of_year": "*", "timezone": "Europe/Madrid"}
        task = {"name": f"job-{number}", "task": "shop.load", "crontab": number, "enabled": True}
        task |= {"args": f"[{number}]", "kwargs": '{"region": "north"}', "queue": "nightly"}
        rows += [
            {"model": f"django_celery_beat.{model}", "pk": number, "fields": fields}
            for model, fields in [("crontabschedule", crontab), ("periodictask", task)]
        ]
    return {"beat.json": json.dumps(rows, indent=2)}


FORMATS = {
    "JIL": ("import_jil", _jil),
    "Rundeck's YAML": ("import_rundeck", _rundeck_yaml),
    "Rundeck's XML": ("import_rundeck", _rundeck_xml),
    "systemd": ("import_systemd", _systemd),
    "django-celery-beat": ("import_celery_beat", _celery_beat),
}


def measure(bench):
    count = bench.size(JOBS)
    for name, (command, files_of) in FORMATS.items():
        folder, files = bench.new_folder(), files_of(count)
        for file, text in files.items():
            (folder / file).write_text(text)
        given = folder / next(iter(files)) if len(files) == 1 else folder
        bench.take_turns(dueline=partial(_import, bench, name, [command, given], count))


def _import(bench, name, arguments, count):
    command = [sys.executable, "-c", _PEAK, DUELINE, *arguments]
    environment = Site(bench.new_folder()).environment
    began = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    assert done.returncode == 0, done.stderr[-3000:]
    closing_line = done.stderr.splitlines()[-1]
    whole, in_part, left_out = (int(word) for word in closing_line.split() if word.isdigit())
    assert (whole + in_part, left_out) == (count, 0), done.stderr[-3000:]
    return {f"import {name}": seconds, f"import {name} memory": int(done.stdout)}
