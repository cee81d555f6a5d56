"""A prediction, told by the names of its tasks and the times of day."""

from datetime import date

from django.utils import timezone

from tasks.models import Task
from tasks.outlook.prediction import WhatIf
from tasks.outlook.simulator import predict

MONDAY = date(2027, 1, 4)


def job(name, expected="10m", at=None, **keys):
    schedules = {"schedules": [{"times": [at]}]} if at else {}
    return {"name": name, "command": "true", "expected": expected, **schedules, **keys}


def group(name, mode, members, at, **keys):
    members = {"mode": mode, "members": members}
    return {"name": name, "group": members, "schedules": [{"times": [at]}], **keys}


def clock_time(moment):
    return moment and f"{moment:%H:%M}"


class Outlook:
    def __init__(self, day=MONDAY, until=None, since=None, **what_if):
        self._names = dict(Task.with_deleted.values_list("pk", "name"))
        changes = [
            WhatIf(self._id(name), fails=True)
            if change == "fail"
            else WhatIf(self._id(name), seconds=60 * change)
            for name, change in what_if.items()
        ]
        dates = () if until else [day]
        self.prediction = predict(timezone.now(), until, since=since, dates=dates, what_if=changes)

    def _id(self, name):
        return next(pk for pk, each in self._names.items() if each == name)

    def name(self, run):
        return run and self._names[run.task_id]

    def runs(self, name):
        return [run for run in self.prediction.runs if self.name(run) == name]

    def run(self, name):
        (run,) = self.runs(name)
        return run

    def times(self, name):
        run = self.run(name)
        return clock_time(run.expected_start), clock_time(run.expected_end)

    def cause(self, name):
        return self.run(name).gate, self.name(self.run(name).after)

    def path(self, name):
        return [self.name(run) for run in self.run(name).critical_path()]

    def deadline(self, name):
        (found,) = (each for each in self.prediction.deadlines if self.name(each) == name)
        return found

    @property
    def assumed(self):
        return {(each.code, self._names.get(each.task_id)) for each in self.prediction.assumptions}

    @property
    def left_out(self):
        return {(each.code, self._names.get(each.task_id)) for each in self.prediction.left_out}
