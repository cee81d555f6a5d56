"""How a definition gives a secret: as text, as {env: NAME}, as {file: PATH}, or not at all."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import as_typed, quoted
from tasks.models.project import Actor

_sent_variables: ContextVar[Mapping[str, str] | None] = ContextVar("sent_variables", default=None)


@contextmanager
def environment_of_caller(variables: Mapping[str, str]) -> Iterator[None]:
    """Within it, {env: NAME} stands for one of these, which came with the request."""
    token = _sent_variables.set(variables)
    try:
        yield
    finally:
        _sent_variables.reset(token)


def given_secret(value: Any, user: Actor, place: ErrorPath) -> str | None:
    """The secret; None if it is left out or blank, to keep it; "" for {clear: true}."""
    if not value:
        return None
    if isinstance(value, str):
        return value
    if value == {"clear": "true"}:
        return ""
    if is_in_file(value):
        place.refuse(
            _(
                "Only a property's or a server's secret can be a file. An administrator can make "
                "such a property, for a parameter to read."
            )
        )
        return None
    if not isinstance(value, dict) or list(value) != ["env"] or not isinstance(value["env"], str):
        place.refuse(_("Give a secret as text, as {env: NAME} or as {clear: true}."))
        return None
    return _from_environment(value["env"], user, place)


def _from_environment(name: str, user: Actor, place: ErrorPath) -> str | None:
    # A user never reads the web server's environment, which holds Dueline's own keys.
    variables = os.environ if user is None else _sent_variables.get()
    if variables is None:
        place.refuse(_("Only the command line may read a secret from the environment."))
    elif variables.get(name):
        return str(as_typed(variables[name], place))
    elif user is None:
        place.refuse(_("The environment variable %s is not set, or empty.") % quoted(name))
    else:
        place.refuse(_("No value of %s was sent. Name it with --env, or in “env”.") % quoted(name))
    return None


def is_in_file(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["file"]


def given_secret_or_file(value: Any, user: Actor, place: ErrorPath) -> tuple[str | None, str]:
    """For what only administrators edit: as `given_secret`, and the path if a file is given.

    The file is not opened, since it need only be where the secret is used.
    """
    if not is_in_file(value):
        return given_secret(value, user, place), ""
    if not (isinstance(value["file"], str) and value["file"].strip()):
        place.at("file").refuse(_("Give the file's path."))
        return None, ""
    return None, value["file"]


def refuse_secret_for_new_host(place: ErrorPath) -> None:
    place.refuse(
        _("The stored secret was given for another host. Give it again, or {clear: true}.")
    )
