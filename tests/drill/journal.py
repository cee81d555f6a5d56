"""The file in which the commands note what they do, and the operator what it asks for.

Each note is one appended line, so the file gives the order of events without any clock.
"""

from datetime import date, datetime
from functools import cache
from typing import NamedTuple

#: Stands for a field that a note does not have.
NOTHING = "-"


class Work(NamedTuple):
    """What may start only once, unless the operator asks for it again."""

    task: str
    #: A due time or, for a task of the nights, a business date.
    occasion: datetime | date
    item: str = NOTHING

    def __str__(self):
        return " ".join(map(str, self))


class Note(NamedTuple):
    word: str
    work: Work
    execution: int
    value: str


class Journal:
    def __init__(self, folder):
        self.path = folder / "journal"

    def __iter__(self):
        with self.path.open() as lines:
            for word, task, occasion, item, execution, value in map(str.split, lines):
                yield Note(word, Work(task, _parsed(occasion), item), int(execution), value)

    def note(self, word, task, day, execution=0):
        with self.path.open("a") as file:
            file.write(f"{word} {task} {day} {NOTHING} {execution} {NOTHING}\n")

    def command(self, occasion, lines=2, pause=0, code=0, before=":", after=":"):
        """It prints numbered lines on both streams. `before` may set `lines` and `code` anew."""
        work = f"$DUELINE_TASK {occasion} ${{region:-{NOTHING}}}"
        sleep = f"sleep {pause}; " if pause else ""
        return f"""note() {{ echo "$1 {work} $DUELINE_EXECUTION $2" >> {self.path}; }}
note start "${{extracted_by:-{NOTHING}}}"; lines={lines} code={code} n=0; {before}
while [ $((n += 1)) -le $lines ]; do {sleep}echo "out $n"; echo "err $n" >&2; note printed $n; done
note end $code; {after}; exit $code"""


def printed(stream, lines):
    return "".join(f"{stream} {number}\n" for number in range(1, lines + 1))


@cache
def _parsed(occasion):
    return (datetime if "T" in occasion else date).fromisoformat(occasion)
