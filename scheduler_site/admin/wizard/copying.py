"""A new task that starts from another.

A copy must neither do the original's work a second time, nor run without the original's secrets.
"""

from typing import Any

from django.utils.translation import gettext as _

from scheduler_site.admin.wizard.controls import Control
from scheduler_site.admin.wizard.editing import Editing
from scheduler_site.definitions.parsing.errors import DefinitionError, Path, Problem
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.saving.approval_rules import require_to_weaken
from scheduler_site.definitions.task.batch_keys import keys_kept_by_plug_ins
from tasks.models import Parameter, Watch
from tasks.models.approval import APPROVAL


def definition_of_copy(original: Definition) -> Definition:
    copy: Definition = original | {"name": _("%s copy") % original["name"], "active": False}
    if "watch" in copy:
        # The original goes on handling files until the copy is activated, which may be days later.
        copy["watch"] = copy["watch"] | {"existing": Watch.Existing.IGNORE.value}
    return _with_own_name(copy, original["name"]) if _waits_for_itself(original) else copy


def following_its_name(definition: Definition, editing: Editing) -> Definition:
    """A copy that waits for its own previous date goes on doing so under the name typed for it."""
    if editing.original and _waits_for_itself(editing.stored):
        return _with_own_name(definition, editing.stored["name"])
    return definition


def _waits_for_itself(definition: Definition) -> bool:
    if "waits_for" in keys_kept_by_plug_ins(definition):
        return False
    entries = (entry for entry in definition.get("waits_for", ()) if isinstance(entry, dict))
    waits = (wait for entry in entries for wait in entry.get("any", [entry]))
    return any(isinstance(wait, dict) and wait.get("task") == definition["name"] for wait in waits)


def _with_own_name(definition: Definition, old: str) -> Definition:
    """Point the waits for `old`, and the parameters that read its outputs, at the task itself."""
    name = definition.get("name", "").strip()

    def wait(entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        if "any" in entry:
            return {"any": [wait(each) for each in entry["any"]]}
        return entry | {"task": name} if entry.get("task") == old else entry

    def parameter(entry: Definition) -> Definition:
        if entry.get("source") != Parameter.Source.OUTPUT:
            return entry
        task, _dot, output = entry["value"].rpartition(".")
        return entry | {"value": f"{name}.{output}"} if task == old else entry

    return definition | {
        "waits_for": [wait(entry) for entry in definition["waits_for"]],
        "parameters": [parameter(entry) for entry in definition.get("parameters", ())],
    }


def check_approval(editing: Editing) -> None:
    """A copy does the original's work, so it keeps the approval on the same terms."""
    controls = [editing.controls[f"{APPROVAL}-{key}"] for key in ("by", "within")]
    if editing.original and not all(control.is_untouched for control in controls):
        require_to_weaken(editing.user, [editing.original.row])


def check_secrets(editing: Editing) -> None:
    """Refuse even an inactive copy, since later nothing tells a lost secret from an empty one."""
    if missing := _missing_secrets(editing):
        raise DefinitionError(Problem(path, _what_to_do(each)) for path, each in missing.items())


def _what_to_do(control: Control) -> str:
    if control.can_be_cleared:
        return _("The original has a secret here. Type it, or tick that the copy needs none.")
    return _("The original has a secret here. Type it, or remove this row.")


def _missing_secrets(editing: Editing) -> dict[Path, Control]:
    """Only among the fields that were read, which excludes those of types that are not chosen."""
    read = ((path, editing.controls.get(name)) for path, name in editing.places.items())
    return {
        path: control
        for path, control in read
        if control and control.secret and control.uncopied_secret and not control.value
    }
