"""The record of each rename, kept in the attempt's ledger.

It lasts until the work has succeeded. So a retry, a Resume and a Run again of a failure all go on
where that stopped. A later due time only finishes with sources that should have been taken away.
"""

import hashlib
import json
import posixpath
import time
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from dueline import Context, Failure
from dueline.ledger import Facts
from servers.folders import FileInfo, temporary_name
from tasks.actions.transfer.route import Route

_DOUBTS_KEPT = 100
_CLAIM_SECONDS = 0.5


@dataclass
class Rename:
    """Of one version of one file. A later release reads these fields."""

    name: str
    size: int
    modified: float | None
    #: The temporary name that it has until the rename.
    temporary: str
    #: The size of the file that it replaces, if any.
    replaced_size: int | None
    #: Whether the source is to be deleted or moved.
    takes_source: bool
    #: `begun` before the rename, `delivered` after it, and `taken` once the source is gone.
    state: Literal["begun", "delivered", "taken"] = "begun"
    #: By work: the execution that has ended as `lost` because this rename is in doubt.
    doubted_in: dict[str, int] = field(default_factory=dict)

    @property
    def version(self) -> FileInfo:
        return FileInfo(self.name, self.size, self.modified)


class Record:
    """Changes gather until `commit`, so that each file costs two writes.

    What concerns any later attempt between the same folders is stored under one prefix, and what
    concerns only this work under another. So no attempt reads all that the task's failures have
    left. The pattern is in no key, since it may be edited to get past the file that failed.
    """

    def __init__(self, route: Route, context: Context, takes_source: bool) -> None:
        self._ledger, self._execution = context.ledger, context.execution
        path = _digest(route.source.identity, route.target.identity)
        self._work = _digest(context.due_at.timestamp(), context.file)
        self._shared, self._private = f"{path}/any/", f"{path}/{self._work}/"
        self._changes: dict[str, Facts | None] = {}
        self._keys: dict[FileInfo, str] = {}
        #: The renames that other due times made, and this one has not taken over.
        self._foreign: set[FileInfo] = set()
        self.renames: dict[FileInfo, Rename] = {}
        self.temporary = temporary_name()
        self._temporary_prefix = f"{_digest(route.target.login)}/temporary/"
        #: The paths of temporary files that the target's server may hold, in whichever folder.
        self.temporaries: set[str] = {
            facts["path"] for facts in self._ledger.read(self._temporary_prefix).values()
        }
        for prefix in (self._private, self._shared):
            for key, facts in self._ledger.read(prefix).items():
                if route.matches(facts["name"]) and (takes_source or facts["work"] == self._work):
                    self._load(key, facts)

    def _load(self, key: str, facts: Facts) -> None:
        rename = Rename(**{each.name: facts[each.name] for each in fields(Rename)})
        self.forget(rename)
        self.renames[rename.version], self._keys[rename.version] = rename, key
        # Either way it is written again, so that it ends with this execution's success.
        if facts["work"] == self._work:
            self.note(rename)
        else:
            self._foreign.add(rename.version)
            self._changes[key] = facts

    @property
    def delivered(self) -> list[str]:
        """The names that this work has delivered, in whichever attempt."""
        own = (each for each in self.renames.values() if each.version not in self._foreign)
        return sorted({each.name for each in own if each.state != "begun"})

    def note(self, rename: Rename) -> None:
        self.forget(rename)
        # Without a time, a later file could pass for one that was delivered, and be deleted.
        is_shared = rename.takes_source and rename.state != "taken" and rename.modified
        key = (self._shared if is_shared else self._private) + _digest(rename.version)
        self.renames[rename.version], self._keys[rename.version] = rename, key
        self._changes[key] = vars(rename) | {"work": self._work}

    def forget(self, rename: Rename) -> None:
        self.renames.pop(rename.version, None)
        self._foreign.discard(rename.version)
        if key := self._keys.pop(rename.version, None):
            self._changes[key] = None

    def note_doubt(self, rename: Rename) -> None:
        earlier = list(rename.doubted_in.items())[-_DOUBTS_KEPT:]
        rename.doubted_in = dict(earlier) | {self._work: self._execution}
        self.note(rename)

    def is_doubt_overruled(self, rename: Rename) -> bool:
        """Whether someone has launched the work again, after it told them of this doubt."""
        return rename.doubted_in.get(self._work, self._execution) != self._execution

    def note_temporary(self, path: str, is_to_remove: bool) -> None:
        """Whether any later attempt is to remove it, should this one be cut off."""
        if is_to_remove != (path in self.temporaries):
            self.temporaries ^= {path}
            key = self._temporary_prefix + posixpath.basename(path)
            self._changes[key] = {"path": path} if is_to_remove else None

    def commit(self) -> None:
        if self._changes:
            lasting = {key for key in self._changes if not key.startswith(self._private)}
            self._ledger.write(self._changes, lasting)
            self._changes = {}


def wait_for_other_runs(route: Route, context: Context) -> None:
    """Under `overlap: allow`, two runs that list the same files would both send them."""
    key, has_said = f"taking/{_digest(route.source.identity, route.name)}", False
    while not context.ledger.claim(key):
        if context.interrupted():
            raise Failure("The transfer was broken off.")
        if not has_said:
            context.output.write("Waits for another run of this task that takes the same files.\n")
            has_said = True
        time.sleep(_CLAIM_SECONDS)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
