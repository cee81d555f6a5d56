"""`POST apply`: the command of that name, for files that the caller sends."""

import json
from typing import Any, Literal

import pydantic
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Field, Query, Router, Schema

from dueline.definition_files import File, Layer
from scheduler_site.api.errors import REFUSALS, refusal
from scheduler_site.definitions.applied_text import applied_text
from scheduler_site.definitions.apply import apply_files, why_not_applied
from scheduler_site.definitions.parsing.errors import MAX_PROBLEMS, DefinitionError, Problem
from scheduler_site.definitions.parsing.secrets import environment_of_caller
from scheduler_site.definitions.parsing.shapes import nearest
from tasks import access
from tasks.garbage import fewer_collections
from tasks.models import Permission

router = Router(tags=["definitions"])


class ApplyOptions(Schema):
    dry_run: bool = Field(default=False, description="Save nothing.")
    check: bool = Field(default=False, description="The same. `changed` has the verdict.")
    prune: bool = Field(default=False, description="Delete the tasks that the files lack.")


class _Sent(pydantic.BaseModel, extra="forbid"):
    pass


class _SentFile(_Sent):
    name: str
    text: str


class _SentFiles(_Sent):
    layers: list[list[_SentFile]]
    env: dict[str, str] = {}


class ChangeOut(Schema):
    action: Literal["create", "update", "delete"]
    kind: str
    name: str
    difference: dict[str, Any] = Field(description="Before and after by key, without secrets.")


class AppliedOut(Schema):
    changed: bool
    dry_run: bool
    changes: list[ChangeOut]
    unchanged: int
    notes: list[str]
    text: str = Field(description="What `dueline apply` prints.")


_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"type": "object"},
            "example": {"layers": [[{"name": "tasks.yaml", "text": "version: 1"}]], "env": {}},
        },
        "application/yaml": {"schema": {"type": "string"}, "example": "version: 1"},
    },
}


@router.post("apply", response={200: AppliedOut, **REFUSALS}, openapi_extra={"requestBody": _BODY})
def apply(request: HttpRequest, options: Query[ApplyOptions]) -> object:
    """Create or update by name, all or nothing. The body is one definition file, or `layers`:
    for each argument of the command, a list of its files. `env` has the values of `{env: NAME}`.
    """
    _refuse_unknown_options(request)
    # Reading many files is slow, so whoever could save nothing is refused first.
    rights = (Permission.EDIT, Permission.SCHEDULE)
    if not any(access.projects_where(request.user, right).exists() for right in rights):
        raise PermissionDenied(_("You may edit or schedule tasks in no project."))
    layers, environment = _sent(request)
    dry_run = options.dry_run or options.check
    try:
        with fewer_collections(), environment_of_caller(environment):
            applied = apply_files(layers, request.user, dry_run, options.prune)
    except DefinitionError as error:
        return refusal(422, why_not_applied(error), error.problems)
    return {
        "changed": bool(applied.changes),
        "dry_run": dry_run,
        "changes": [vars(change) | {"kind": change.noun} for change in applied.changes],
        "unchanged": applied.unchanged,
        "notes": [str(note) for note in applied.notes],
        "text": applied_text(applied, dry_run),
    }


def _refuse_unknown_options(request: HttpRequest) -> None:
    """Passing over a misspelt `dry_run` would save what was only to be tried."""
    known = ApplyOptions.model_fields
    for name in request.GET.keys() - known.keys():
        raise ValidationError({name[:100]: f"{_('Unknown option.')} {nearest(name, known)}"})


def _sent(request: HttpRequest) -> tuple[list[Layer], dict[str, str]]:
    """The API's own parser is not used: it would lose the lines, and limit the length of a file."""
    if request.content_type == "multipart/form-data":
        raise ValidationError(_("Send a definition file as the body itself, not as a form."))
    try:
        body = json.loads(request.body)
    except (ValueError, RecursionError):
        body = None
    if not (isinstance(body, dict) and "layers" in body):
        return [[File("<request>", request.body)]], {}
    try:
        sent = _SentFiles.model_validate(body)
    except pydantic.ValidationError as error:
        found = error.errors()[:MAX_PROBLEMS]
        raise DefinitionError(Problem(each["loc"], f"{each['msg']}.") for each in found) from None
    if not (sent.layers and all(sent.layers)):
        raise ValidationError({"layers": _("Give at least one layer, and a file in each.")})
    return [[_as_file(file) for file in layer] for layer in sent.layers], sent.env


def _as_file(sent: _SentFile) -> File:
    """The name is only a label. The client escapes bytes that are not UTF-8, as in UTF-16."""
    name = sent.name[-1000:].encode(errors="replace").decode()
    try:
        return File(name, sent.text.encode(errors="surrogateescape"))
    except UnicodeEncodeError:
        raise ValidationError(_("%s holds a character that is not valid.") % name) from None
