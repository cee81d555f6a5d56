import argparse
import json
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.db import connection, transaction

from tests.drill.audit import Audit
from tests.drill.faults import Fleet
from tests.drill.unguarded import GUARDS
from tests.drill.workload import Workload
from tests.support.parts import wait_for
from tests.support.postgresql import PostgreSQL
from tests.support.relay import Relay
from tests.support.site import Site
from tests.support.smtp import MailServer


def options():
    parser = argparse.ArgumentParser("scripts/drill")
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--seconds", type=int, default=30, help="how long tasks are due")
    parser.add_argument("--tasks", type=int, default=12, help="each is due every second")
    parser.add_argument("--faults", type=int, default=10)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--lease", type=int, default=30, help="the workers' DUELINE_LEASE")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without", choices=GUARDS, help="take a guard out: the drill must fail")
    return parser.parse_args()


def store_workload(arguments, folder, mail):
    """Store the tasks just before their first due time, which a busy machine has to put off."""
    from scheduler_site.definitions.apply import apply_document
    from tasks.db.lock import engine_transaction

    servers = [mail.definition | {"name": "mail"}]
    for lead in (2, 4, 8, 16, 32):
        with engine_transaction():
            start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=lead)
            workload = Workload(folder, arguments.tasks, start, arguments.seconds)
            tasks = list(workload.definitions())
            apply_document({"version": 1, "servers": servers, "tasks": tasks}, None)
            if datetime.now(UTC) < start:
                return workload
            transaction.set_rollback(True)
    sys.exit("This machine is too busy: the tasks were not stored before their first due time.")


def drill(arguments, folder, stack):
    server = relay = None
    if arguments.database == "postgresql":
        server = stack.enter_context(PostgreSQL(durable=True))
        relay = stack.enter_context(Relay(server.port))
    mail = MailServer("none", authority=None)
    mail.controller.start()
    stack.callback(mail.controller.stop)
    site = Site(folder, server and server.url("postgres"))
    site.environment["DUELINE_LEASE"] = str(arguments.lease)
    site.command("migrate")
    site.adopt()
    fleet = stack.enter_context(Fleet(site, arguments.workers, server, relay, arguments.without))
    workload = store_workload(arguments, folder, mail)
    connection.close()
    wait_for(workload.journal.exists)
    time.sleep(max(workload.start.timestamp() + 2 - time.time(), 0))
    fleet.suffer(arguments.faults, arguments.seconds - 2, random.Random(arguments.seed))
    overran = max(time.time() - workload.end.timestamp(), 0)
    time.sleep(max(workload.end.timestamp() + 2 - time.time(), 0))
    audit = Audit(workload, mail)
    audit.wait_until_quiet()
    fleet.wait_until_tidy()
    fleet.stop()
    return audit.findings(fleet) | {
        "faults": dict(fleet.faults),
        "seconds of faults after the last due time": round(overran),
    }


def main():
    arguments = options()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dueline-drill-")))
        findings = drill(arguments, folder, stack)
    print(json.dumps(findings, indent=2))
    sys.exit(1 if any(findings["violations"].values()) else 0)


main()
