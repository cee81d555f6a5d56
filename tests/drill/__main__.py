import argparse
import json
import os
import pickle
import random
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.db import connection, transaction

from tests.drill.faults import KINDS, Fleet, Parts
from tests.drill.unguarded import GUARDS, take_out
from tests.drill.workload import APPROVER, OPERATOR, POOL, SSH_SERVER, Workload
from tests.support.parts import wait_for
from tests.support.postgresql import PostgreSQL
from tests.support.relay import Relay
from tests.support.site import Site
from tests.support.smtp import MailServer
from tests.support.sshd import Sshd


def options():
    parser = argparse.ArgumentParser("scripts/drill")
    add = parser.add_argument
    add("--database", choices=["sqlite", "postgresql"], default="sqlite")
    add("--seconds", type=int, default=30, help="how long tasks are due")
    add("--tasks", type=int, default=12, help="plain tasks, beside 13 others with schedules")
    add("--pace", type=int, default=1, help="seconds between due times, but for most plain tasks")
    add("--nights", type=int, help="dates that the operator runs; by default one in two paces")
    add("--faults", type=int, default=10)
    add("--spare", nargs="+", choices=KINDS, default=[], help="kinds of fault to leave out")
    add("--workers", type=int, default=3)
    add("--lease", type=int, default=30, help="the workers' DUELINE_LEASE")
    add("--seed", type=int, default=1)
    add("--without", nargs="+", choices=GUARDS, default=[], help="guards to take out: it must fail")
    add("--keep", type=Path, help="a new folder for the findings, the journal, logs and the home")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists already.")
    if arguments.nights is None:
        arguments.nights = arguments.seconds // (2 * arguments.pace)
    return arguments


def store_workload(arguments, folder, servers):
    """Store the tasks just before their first due time, which a busy machine has to put off."""
    from django.contrib.auth.models import User

    from scheduler_site.definitions.apply import apply_document
    from tasks.db.lock import engine_transaction

    for name in (OPERATOR, APPROVER):
        User.objects.create_superuser(name)
    for lead in (3, 6, 12, 24, 48):
        with engine_transaction():
            start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=lead)
            workload = Workload(
                folder,
                arguments.tasks,
                arguments.nights,
                start,
                arguments.seconds,
                patience=3 * arguments.lease,
                pace=arguments.pace,
            )
            pools = [{"name": POOL, "size": workload.pool_size}]
            tasks = list(workload.tasks.values())
            apply_document({"version": 1, "servers": servers, "pools": pools, "tasks": tasks}, None)
            if datetime.now(UTC) < start:
                return workload
            transaction.set_rollback(True)
    sys.exit("This machine is too busy: the tasks were not stored before their first due time.")


def start_parts(arguments, folder, stack):
    sshd = stack.enter_context(Sshd(folder / "sshd"))
    parts = Parts(sshd, stack.enter_context(Relay(sshd.port)))
    if arguments.database == "postgresql":
        parts.postgresql = stack.enter_context(PostgreSQL(durable=True))
        parts.database_relay = stack.enter_context(Relay(parts.postgresql.port))
        if arguments.keep:
            dump = folder / "database.sql"
            stack.callback(lambda: dump.write_text(parts.postgresql.dump("postgres")))
    return parts


def drill(arguments, folder, stack):
    parts = start_parts(arguments, folder, stack)
    mail = MailServer("none", authority=None)
    mail.controller.start()
    stack.callback(mail.controller.stop)
    site = Site(folder, parts.postgresql and parts.postgresql.url("postgres"))
    site.environment |= {"DUELINE_LEASE": str(arguments.lease), "DUELINE_TIME_ZONE": "UTC"}
    site.command("migrate")
    # Settings that this process has inherited, such as a test's key, are not those of the workers.
    os.environ.clear()
    site.adopt()
    take_out(arguments.without)
    from tests.drill.audit import Audit

    fleet = stack.enter_context(Fleet(site, arguments.workers, parts, arguments.without))
    box = parts.sshd.definition(SSH_SERVER, port=parts.ssh_relay.port)
    workload = store_workload(arguments, folder, [mail.definition | {"name": "mail"}, box])
    connection.close()
    (folder / "workload").write_bytes(pickle.dumps(workload))
    operator = fleet.start("operate", folder / "workload")
    wait_for(workload.journal.path.exists)
    time.sleep(max(workload.start.timestamp() + 2 - time.time(), 0))
    fleet.suffer(
        arguments.faults, arguments.seconds - 2, arguments.spare, random.Random(arguments.seed)
    )
    overran = max(time.time() - workload.end.timestamp(), 0)
    time.sleep(max(workload.end.timestamp() + 2 - time.time(), 0))
    operator.wait()
    audit = Audit(workload, mail)
    audit.wait_until_quiet()
    quiet_after = time.time() - workload.end.timestamp()
    fleet.wait_until_tidy()
    fleet.stop()
    return {
        "faults": dict(fleet.faults),
        "seconds of faults after the last due time": round(overran),
        "seconds of work after the last due time": round(quiet_after),
    } | audit.findings(fleet)


def main():
    arguments, began = options(), time.monotonic()
    # A TERM ends the servers and workers too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        folder = arguments.keep or stack.enter_context(
            tempfile.TemporaryDirectory(prefix="dueline-drill-")
        )
        folder = Path(folder).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        findings = drill(arguments, folder, stack)
        text = json.dumps({"seconds in all": round(time.monotonic() - began)} | findings, indent=2)
        (folder / "findings.json").write_text(text)
        print(text, flush=True)
    sys.exit(1 if findings["violations"] else 0)


main()
