"""Definitions and commands, in the test's own process."""

import io
import tempfile
from pathlib import Path

import pytest
import yaml
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from scheduler_site.definitions.parsing.errors import DefinitionError
from scheduler_site.definitions.save import save_task
from tasks.models import Membership, Project, Role, Task


def command(*arguments):
    """Returns stdout and stderr."""
    stdout, stderr = io.StringIO(), io.StringIO()
    call_command(*map(str, arguments), stdout=stdout, stderr=stderr)
    return stdout.getvalue(), stderr.getvalue()


def apply_text(text, *options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tasks.yaml")
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return command("apply", path, *options)


def write_files(texts):
    """By their paths, with the folders that they need."""
    for path, text in texts.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())


def apply(*tasks, options=(), **sections):
    document = {"version": 1, "tasks": list(tasks), **sections}
    return apply_text(yaml.safe_dump(document, sort_keys=False), *options)[0]


def refusal(function, *arguments, **options):
    with pytest.raises(CommandError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def save(definition, user=None, **options):
    """Create the task, or replace the one of its name."""
    options.setdefault("task", Task.objects.filter(name=definition.get("name")).first())
    return save_task(definition, user, **options)


def problems(definition, user=None, **options):
    """The messages of a definition that is refused, by place."""
    with pytest.raises(DefinitionError) as caught:
        save(definition, user, **options)
    return {problem.place: problem.message for problem in caught.value.problems}


def member(role, *projects):
    """A user with a ready role, or with one made of a list of permissions."""
    name = role if isinstance(role, str) else "-".join(role)
    permissions = {} if isinstance(role, str) else {f"can_{each}": True for each in role}
    user = User.objects.get_or_create(username=name)[0]
    role = Role.objects.get_or_create(name=name, defaults=permissions)[0]
    for project in projects:
        Membership.objects.create(user=user, role=role, project=Project.objects.get(name=project))
    return user
