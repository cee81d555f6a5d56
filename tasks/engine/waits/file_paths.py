"""Works out which file an entry of `waits_for` means for one execution."""

import glob
import hashlib
import hmac
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from dueline import Failure
from servers import encryption
from tasks import placeholders
from tasks.engine import specs
from tasks.engine.days import workdays
from tasks.engine.days.inherited_calendars import calendars_of
from tasks.models import Execution, Wait
from tasks.runtime.resolution import resolve
from tasks.runtime.spec import ClaimedAttempt

#: Linux's own limit. A parameter's value may be far longer.
_LONGEST_PATH = 4096


@dataclass(frozen=True)
class Target:
    """A wait's file, with the placeholders filled in."""

    server_id: int | None
    settle: int
    project_id: int
    route: str
    #: The path for people to read, in which a secret stays a placeholder.
    shown: str
    #: Both are empty if there is a `problem`.
    folder: str = field(default="", repr=False)
    pattern: str = field(default="", repr=False)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    may_move: bool = True
    #: Why the path cannot be worked out, if so.
    problem: str = ""

    @cached_property
    def need_key(self) -> str:
        return digest(self.server_id, self.shown, self.settle)

    @cached_property
    def folder_key(self) -> str:
        return digest(self.server_id, self.folder, self.route, is_secret=bool(self.secrets))

    @cached_property
    def file_key(self) -> str:
        parts = (self.folder_key, self.project_id, self.pattern, self.settle)
        return digest(*parts, is_secret=bool(self.secrets))

    @property
    def cause(self) -> str:
        return f"file:{digest(self.server_id, self.shown)}"


def digest(*parts: object, is_secret: bool = False) -> str:
    """A secret is hashed with the encryption key, so that its digest confirms no guess."""
    text = json.dumps(parts).encode()
    if is_secret:
        return hmac.new(encryption.keys()[0].encode(), text, "sha256").hexdigest()[:32]
    return hashlib.sha256(text).hexdigest()[:32]


class Targets:
    """Reads what the paths of some waiters' files depend on."""

    def __init__(self, waiters: Sequence[Execution]) -> None:
        self._specs = specs.load({waiter.task_id for waiter in waiters})
        counting = [
            waiter.pk
            for waiter in waiters
            if workdays.are_counted(_first_attempt(waiter), self._specs[waiter.task_id])
        ]
        self._calendars = calendars_of(counting)

    def of(self, waiter: Execution, wait: Wait) -> Target:
        path, names = wait.file, set(placeholders.names_in(wait.file))
        place = (wait.server_id, wait.settle, waiter.task.project_id, waiter.route)
        try:
            values, secret_names = self._values(waiter, names)
            folder, slash, _name = placeholders.fill(path, values).rpartition("/")
        except Failure as failure:
            return Target(*place, shown=path, problem=str(failure))
        secrets = {}

        def readable(match: re.Match[str]) -> str:
            text = placeholders.fill(match[0], values)
            if match[2] not in secret_names:
                return text
            secrets[match[0]] = text
            return match[0]

        shown = placeholders.PLACEHOLDER.sub(readable, path)[:_LONGEST_PATH]
        pattern = placeholders.fill(path, values, glob.escape).rpartition("/")[2]
        if not pattern:
            return Target(*place, shown=shown, problem="Its path does not end in a file's name.")
        if len(folder) + len(pattern) > _LONGEST_PATH:
            return Target(*place, shown=shown, problem="Its path is too long.")
        may_move = not names.issubset(placeholders.BUILT_IN_NAMES)
        return Target(*place, shown, folder or slash or ".", pattern, secrets, may_move)

    def _values(
        self, waiter: Execution, names: Collection[str]
    ) -> tuple[dict[str, Any], Collection[str]]:
        """What the names stand for, and which are secret. Other parameters may be faulty."""
        task, spec = waiter.task, self._specs[waiter.task_id]
        due_at = waiter.due_at.astimezone(task.zone)
        values = placeholders.built_in(task.name, waiter.pk, due_at, waiter.date, waiter.file)
        if not (used := [parameter for parameter in spec.parameters if parameter.name in names]):
            return values, ()
        if reader := next((parameter for parameter in used if parameter.output), None):
            raise Failure(f"The parameter {reader.name} reads an output, which a path cannot use.")
        spec = replace(
            spec,
            task=replace(spec.task, fan_out=None),
            parameters=used,
            calendar=self._calendars.get(waiter.pk),
        )
        found = resolve(spec, _first_attempt(waiter), due_at)
        if found.problem:
            raise Failure(found.problem)
        for name in found.files:
            # The path would be stored, for the checks of its folder.
            raise Failure(f"The parameter {name} is a secret from a file, which a path cannot use.")
        values |= found.typed
        for name, text in found.formatted.items():
            values[name] = placeholders.Formatted(found.typed[name], text)
        return values, found.secrets


def _first_attempt(waiter: Execution) -> ClaimedAttempt:
    """Not `ClaimedAttempt.of`, which reads a column that waiters come without."""
    return ClaimedAttempt(
        waiter.pk,
        1,
        waiter.due_at,
        waiter.file,
        waiter.given,
        waiter.secret_values,
        carried_over=None,
        business_date=waiter.date,
        item=None,
        taken_outputs={},
        is_needed=False,
    )
