"""`servers`, with their maintenance windows."""

from collections.abc import Mapping
from copy import copy

from django.core.exceptions import ValidationError
from django.db.models import prefetch_related_objects
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.zones import parse_moment
from scheduler_site.definitions.parsing.cleaning import valid_form
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.secrets import given_secret_or_file, is_in_file
from scheduler_site.definitions.parsing.shapes import Definition, entries, mapping, name_at
from scheduler_site.definitions.saving.server_changes import has_moved
from scheduler_site.definitions.sections.base import Row, Section, not_default, unless_given
from scheduler_site.definitions.task.lookup import LookupContext
from servers.forms import FIELDS_BY_TYPE, MaintenanceWindowForm, ServerForm, lacks_login
from servers.jump_hosts import Routes
from servers.models import MaintenanceWindow, Server

#: The keys that are named otherwise than their fields.
_KEYS = {"database_url": "url"}
_KEYS_BY_TYPE = {
    kind: [_KEYS.get(name, name) for name in names] for kind, names in FIELDS_BY_TYPE.items()
}
_TYPED_KEYS = tuple(dict.fromkeys(key for keys in _KEYS_BY_TYPE.values() for key in keys))


class Servers(Section[Server]):
    key, noun, model = "servers", "server", Server
    keys = ("name", "type", "active", *_TYPED_KEYS, "maintenance")

    def load(self, instance: Server) -> Row[Server]:
        # Read now, since the jump host may be deleted before this row is compared.
        prefetch_related_objects([instance], "via")
        return Row(instance, {"maintenance": list(instance.maintenance.all())})

    def definition(self, row: Row[Server]) -> Definition:
        server = row.instance
        shown = (
            key for key in FIELDS_BY_TYPE[server.type] if key not in (*Server.SECRET_FIELDS, "via")
        )
        windows = [
            {
                "start": timezone.localtime(
                    window.starts_at, timezone.get_default_timezone()
                ).isoformat(),
                "end": timezone.localtime(
                    window.ends_at, timezone.get_default_timezone()
                ).isoformat(),
                **not_default(window, ("reason",)),
            }
            for window in sorted(
                row.parts["maintenance"], key=lambda w: (w.starts_at, w.ends_at, w.reason)
            )
        ]
        return {
            "name": server.name,
            "type": server.type,
            **not_default(server, ("active", *shown)),
            **({"via": server.via.name} if server.via else {}),
            **{_KEYS.get(name, name): {"file": path} for name, path in server.secret_files},
            **({"maintenance": windows} if windows else {}),
        }

    def secrets(self, row: Row[Server]) -> dict[str, str]:
        stored = not_default(row.instance, Server.SECRET_FIELDS)
        return {_KEYS.get(name, name): text for name, text in stored.items()}

    def may_compare(self, data: Definition, stored: Row[Server], names: LookupContext) -> bool:
        secrets = (data.get(_KEYS.get(name, name)) for name in Server.SECRET_FIELDS)
        return all(not each or is_in_file(each) for each in secrets) and any(
            names.grants_server(project, stored.instance.name) for project in names.editable
        )

    def read(
        self, data: Definition, stored: Row[Server] | None, names: LookupContext, place: ErrorPath
    ) -> Row[Server] | None:
        if stored and not lacks_login(stored.instance) and _only_names_a_machine(data):
            place.note(_("The server exists, and stays as it is, since this entry has no login."))
            return stored
        known = len(place.problems)
        kind = name_at(data, "type", place).lower() or Server.Type.SSH
        for key in data:
            if key in _TYPED_KEYS and key not in _KEYS_BY_TYPE.get(kind, _TYPED_KEYS):
                place.at(key).refuse(_("A server of type %s does not take this key.") % kind)
        secrets, places = _secrets(data, kind, names, place)
        windows = _windows(data, place) if "maintenance" in data else None
        if len(place.problems) > known:
            return None
        data = unless_given(data, "active", stored) | {
            key: text or "" for key, text in secrets.items()
        }
        basis = stored and Row(
            _without(stored.instance, [k for k, v in secrets.items() if v == ""])
        )
        server = self.filled(ServerForm, data, basis, place, places)
        if server is None:
            return None
        names.servers[server.name] = server
        if stored and has_moved(stored.instance, server):
            names.moved_servers.add(server.name)
        if windows is None:
            windows = stored.parts["maintenance"] if stored else []
        return Row(server, {"maintenance": windows})

    def connect(self, names: LookupContext, places: Mapping[str, ErrorPath]) -> None:
        routes = Routes(names.servers.values())
        for name, place in places.items():
            server = names.servers[name]
            for key, problem in routes.problems_of(name).items():
                place.at(key).refuse(problem)
            if server.via:
                server.via = names.servers.get(server.via.name, server.via)

    def write(self, row: Row[Server], stored: Row[Server] | None) -> None:
        server, windows = row.instance, row.parts["maintenance"]
        _save_with_jump_hosts(server)
        if "maintenance" in self.difference(stored, row):
            server.maintenance.all().delete()
            for window in windows:
                window.server = server
            MaintenanceWindow.objects.bulk_create(windows)


def _save_with_jump_hosts(server: Server) -> None:
    """A new jump host may come later in the file."""
    if server.via and not server.via.pk:
        _save_with_jump_hosts(server.via)
    server.save()


def _only_names_a_machine(data: Definition) -> bool:
    """Whether it is an entry as importers write them, which must not undo a server's set-up."""
    rest = {key: value for key, value in data.items() if key not in ("name", "host")}
    return rest == {"type": Server.Type.SSH, "active": "false"}


def _secrets(
    data: Definition, kind: str, names: LookupContext, place: ErrorPath
) -> tuple[dict[str, str | None], dict[str, ErrorPath]]:
    """The secrets and their files by the form's fields, and where each of these stands."""
    secrets: dict[str, str | None] = {}
    places: dict[str, ErrorPath] = {}
    for name in Server.SECRET_FIELDS:
        if name in FIELDS_BY_TYPE.get(kind, ()):
            key, file = _KEYS.get(name, name), Server.FILE_FIELDS[name]
            text, path = given_secret_or_file(data.get(key), names.user, place.at(key))
            # Under its own key it would reach the form's field of that name, which is not secret.
            secrets |= {key: None, name: text, file: "" if text == "" else path or None}
            places |= {name: place.at(key), file: place.at(key, "file")}
    return secrets, places


def _without(server: Server, secrets: list[str]) -> Server:
    cleared = copy(server)
    for key in secrets:
        setattr(cleared, key, "")
    return cleared


def _windows(data: Definition, place: ErrorPath) -> list[MaintenanceWindow]:
    windows = []
    for entry, here in entries(data, "maintenance", place):
        known = len(place.problems)
        given = mapping(entry, ("start", "end", "reason"), here) or {}
        places = {"starts_at": here.at("start"), "ends_at": here.at("end")}
        for column, key in [("starts_at", "start"), ("ends_at", "end")]:
            try:
                if typed := name_at(given, key, here):
                    given[column] = parse_moment(typed, timezone.get_default_timezone()).isoformat()
            except ValidationError as error:
                places[column].refuse_for(error)
        window = MaintenanceWindow()
        if len(place.problems) == known and valid_form(
            MaintenanceWindowForm, given, here, places, instance=window
        ):
            windows.append(window)
    return windows
