"""What is wrong with a definition, and where."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from django.core.exceptions import NON_FIELD_ERRORS, PermissionDenied, ValidationError
from django.forms import BaseForm
from django.utils.translation import gettext as _

from tasks.errors import Refused

#: Checking stops here, so that a file that is wrong throughout is refused quickly.
MAX_PROBLEMS = 100

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    #: Keys and list positions, such as ("schedules", 0, "cron").
    path: Path
    message: str

    @property
    def place(self) -> str:
        """The path as text: schedules[0].cron."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.path else self.message


@dataclass(frozen=True)
class FileProblem(Problem):
    file: str
    line: int | None

    @property
    def place(self) -> str:
        """With the file and line in front: tasks.yaml:14: tasks[2].timeout."""
        where = f"{self.file}:{self.line}" if self.line else self.file
        return f"{where}: {super().place}" if self.path else where

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class DefinitionError(ValidationError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__([str(problem) for problem in self.problems])


class EntryDenied(PermissionDenied):
    """The user may not save the entry at `path`."""

    def __init__(self, path: Path, message: str) -> None:
        super().__init__(message)
        self.problem = Problem(path, message)


class StaleEdit(Refused):
    """What was to be saved has been changed by someone else since it was read."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or _("Someone else has changed this task since you opened it. Nothing was saved.")
        )


class ErrorPath:
    """A position in a definition. Paths made with `at` share their root's problems and notes."""

    __slots__ = ("forms", "notes", "path", "problems")

    def __init__(self, parent: ErrorPath | None = None, steps: Path = ()) -> None:
        self.path: Path = (*parent.path, *steps) if parent else steps
        self.problems: list[Problem] = parent.problems if parent else []
        #: Warnings for the user, which do not prevent saving.
        self.notes: list[Problem] = parent.notes if parent else []
        self.forms: dict[type, BaseForm] = parent.forms if parent else {}

    def at(self, *steps: str | int) -> ErrorPath:
        return ErrorPath(self, steps)

    def refuse(self, message: str) -> None:
        self.problems.append(Problem(self.path, str(message)))
        if len(self.problems) >= MAX_PROBLEMS:
            last = Problem((), _("Checking stopped after %d problems.") % MAX_PROBLEMS)
            raise DefinitionError([*self.problems, last])

    def refuse_for(self, error: ValidationError) -> None:
        by_key = error.message_dict if hasattr(error, "error_dict") else {"": error.messages}
        for key, messages in by_key.items():
            place = self if key in ("", NON_FIELD_ERRORS) else self.at(key)
            for message in messages:
                place.refuse(message)

    def note(self, message: str) -> None:
        self.notes.append(Problem(self.path, str(message)))

    def raise_problems(self) -> None:
        if self.problems:
            raise DefinitionError(self.problems)
