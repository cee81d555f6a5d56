"""`dueline`, noting when it speaks to SQLite. At USR1 it writes the notes to $STATEMENTS_FILE."""

import json
import os
import re
import signal
import time
from functools import partial
from pathlib import Path

from django.db.backends.signals import connection_created

from scheduler_site import cli

WRITE = re.compile(r"\s*(WITH\b.*?)?\b(INSERT|UPDATE|DELETE)\b", re.DOTALL)
#: A call may be one prepared statement for many rows, which SQLite counts one by one.
moments = {"calls": [], "statements": [], "commits": []}


def note_call(execute, *arguments):
    moments["calls"].append(time.time())
    return execute(*arguments)


def note_statement(database, sql):
    now = time.time()
    if sql != "COMMIT":
        moments["statements"].append(now)
    # Outside a transaction, a write commits by itself.
    if sql == "COMMIT" or (not database.in_transaction and WRITE.match(sql)):
        moments["commits"].append(now)


def watch(connection, **_):
    if note_call not in connection.execute_wrappers:
        connection.execute_wrappers.append(note_call)
    connection.connection.set_trace_callback(partial(note_statement, connection.connection))


def write_notes(*_):
    path = Path(os.environ["STATEMENTS_FILE"])
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps(moments))
    draft.replace(path)


if __name__ == "__main__":
    connection_created.connect(watch)
    signal.signal(signal.SIGUSR1, write_notes)
    cli.main()
