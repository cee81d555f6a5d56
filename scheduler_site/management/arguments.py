"""Argument types and look-ups that the commands share."""

from argparse import ArgumentTypeError
from collections.abc import Iterable
from difflib import get_close_matches

from django.core.management import CommandError, CommandParser

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import as_typed
from tasks.models import Execution, Task

_MAX_ID = 2**63 - 1


def typed(text: str) -> str:
    """An argument type that refuses invalid UTF-8, which a shell can pass but no database takes."""
    place = ErrorPath()
    as_typed(text, place)
    if place.problems:
        raise ArgumentTypeError("this is not UTF-8 text")
    return text


def positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20 and 0 < int(text) <= _MAX_ID):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = typed(text).partition("=")
    if not name or not equals:
        raise ArgumentTypeError("write it as NAME=VALUE")
    return name, value


def add_tasks(parser: CommandParser) -> None:
    parser.add_argument("tasks", nargs="+", metavar="TASK", type=typed)


def add_tag(parser: CommandParser) -> None:
    parser.add_argument("--tag", type=typed, default="", help="Only the tasks with this tag.")


def add_note(parser: CommandParser) -> None:
    parser.add_argument(
        "--note", default="", metavar="TEXT", type=typed, help="Why, for the record."
    )


def add_launch_options(parser: CommandParser) -> None:
    parser.add_argument(
        "-p",
        "--parameter",
        action="append",
        default=[],
        dest="variables",
        metavar="NAME=VALUE",
        type=assignment,
        help="Set a variable.",
    )
    parser.add_argument(
        "--wait", action="store_true", help="Print its output, and exit 1 unless it succeeds."
    )


def task_named(name: str) -> Task:
    if task := Task.objects.filter(name=name).first():
        return task
    near = get_close_matches(name[:200], Task.objects.values_list("name", flat=True), n=1)
    hint = f" Did you mean “{near[0]}”?" if near else ""
    raise CommandError(f"There is no task named “{name}”.{hint}")


def tasks_named(names: Iterable[str]) -> list[Task]:
    return [task_named(name) for name in dict.fromkeys(names)]


def execution_numbered(number: int) -> Execution:
    if execution := Execution.objects.select_related("task").filter(pk=number).first():
        return execution
    raise CommandError(f"There is no execution {number}. It may have been pruned.")


def add_on_stop(parser: CommandParser) -> None:
    parser.add_argument(
        "--on-stop",
        choices=["drain", "leave"],
        default="drain",
        help="at TERM, wait for what runs (drain), or leave it running for the next worker",
    )
