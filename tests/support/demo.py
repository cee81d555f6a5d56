"""Playing the demo night on a real site, as its user would."""

import os
import shutil
import time

import httpx

from tests.support.parts import wait_for


def quick_path(folder):
    """A PATH on which the night's `sleep` takes a tenth of a second."""
    sleep = folder / "quick" / "sleep"
    sleep.parent.mkdir(mode=0o755)
    sleep.write_text(f"#!/bin/sh\nexec {shutil.which('sleep')} 0.1\n")
    sleep.chmod(0o755)
    return f"{sleep.parent}{os.pathsep}{os.environ['PATH']}"


class Operator:
    def __init__(self, address, token):
        self._address = f"{address}/scheduler/api/v1/"
        self._headers = {"Authorization": f"Bearer {token.strip()}"}

    def ask(self, method, path, **body):
        options = {"headers": self._headers, "trust_env": False, "timeout": 120}
        answer = httpx.request(method, self._address + path, json=body or None, **options)
        assert answer.is_success, answer.text
        return answer.json()

    def once(self, day, task, **fields):
        """The Day, and the id of the task's execution, once its entry has these fields."""

        def look():
            # Each look simulates the day, and must leave the processors to the night.
            time.sleep(0.3)
            found = self.ask("GET", f"days/{day}")
            row = next((row for row in found["tasks"] if row["task"] == task), {})
            return fields.items() <= row.items() and (found, row["execution"])

        return wait_for(look, seconds=200)

    def resume(self, day):
        _, failed = self.once(day, "demo-count-cash", state="failed")
        self.ask("POST", f"executions/{failed}/resume", parameters={"tolerance": 10})

    def approve(self, day):
        _, asking = self.once(day, "demo-pay-suppliers", blocked_by="approval")
        self.ask("POST", f"executions/{asking}/approve")
