"""The rows that every database starts with."""

from django.db import connection

from tasks.models import Permission, Project, Role, SystemSettings
from tasks.models.project import DEFAULT_PROJECT

_VIEWER = [Permission.VIEW, Permission.VIEW_OUTPUT]
_OPERATOR = [*_VIEWER, Permission.VIEW_COMMANDS, Permission.LAUNCH]
_EDITOR = [*_OPERATOR, Permission.SCHEDULE, Permission.EDIT]
ROLES = {
    "viewer": _VIEWER,
    "operator": _OPERATOR,
    "editor": _EDITOR,
    "owner": [*_EDITOR, Permission.MANAGE_MEMBERS],
}


def seed(**_: object) -> None:
    if SystemSettings._meta.db_table not in connection.introspection.table_names():
        return
    if SystemSettings.objects.exists():
        return
    Project.objects.get_or_create(name=DEFAULT_PROJECT, defaults={"unrestricted": True})
    for name, permissions in ROLES.items():
        Role.objects.get_or_create(
            name=name, defaults={f"can_{permission}": True for permission in permissions}
        )
    SystemSettings.objects.create(pk=1, key_check="dueline")
