import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from dueline import Context, maintain


@maintain(public=True)
def close_orders(context: Context, days: int = 30):
    """Close the old orders."""
    print("closing é")
    print("one is odd", file=sys.stderr)
    context.warn("An order has no address.")
    with context.connection.cursor() as cursor:
        database = Path(cursor.execute("pragma database_list").fetchone()[2]).stem
    return [days, context.user, database, find_spec("scheduler_site")]


@maintain(public=True)
def count(file: str, context: Context):
    context.set_output("day", context.business_date)
    with Path(file).open("a") as tally:
        tally.write("x")
    return "counted"


@maintain(public=True)
def fail(hard: bool = False):
    if hard:
        os._exit(9)
    raise ValueError("no stock")


@maintain(public=True)
def hang():
    print(os.getpid())
    time.sleep(600)


@maintain
def private():
    return "must not run"
