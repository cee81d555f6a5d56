"""The sidebar."""

from dataclasses import dataclass

from django.http import HttpRequest
from django.utils.translation import gettext as _

from tasks.access import projects_where
from tasks.models import Permission, Pool
from tasks.models.project import is_administrator


@dataclass(frozen=True)
class Entry:
    title: str
    icon: str
    link: str
    is_shown: bool
    is_current: bool


@dataclass(frozen=True)
class Section:
    title: str
    all_entries: list[Entry]
    folds: bool = False

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry in self.all_entries if entry.is_shown]

    @property
    def has_current(self) -> bool:
        return any(entry.is_current for entry in self.entries)


def sidebar(request: HttpRequest) -> list[Section]:
    user = request.user
    administrator = is_administrator(user)
    editor = administrator or projects_where(user, Permission.EDIT).exists()
    owner = administrator or projects_where(user, Permission.MANAGE_MEMBERS).exists()

    def item(title: str, icon: str, link: str, shown: bool = True, also: str = "") -> Entry:
        below = link != "/" and request.path.startswith((link, also or link))
        return Entry(title, icon, link, shown, is_current=below or request.path == link)

    watching = [
        item(_("Dashboard"), "space_dashboard", "/"),
        item(_("Day"), "today", "/day/"),
        item(_("Tasks"), "checklist", "/tasks/"),
        item(_("History"), "history", "/history/", also="/executions/"),
        item(_("Forecast"), "view_timeline", "/forecast/"),
        item(_("Service levels"), "verified", "/service-levels/"),
        item(_("Inbox"), "inbox", "/inbox/"),
    ]
    setting_up = [
        item(_("Calendars"), "calendar_month", "/calendars/", administrator),
        item(_("Servers"), "dns", "/servers/", administrator),
        item(_("Pools"), "stacks", "/pools/", administrator or Pool.objects.exists()),
        item(_("Import jobs"), "upload_file", "/import/crontab/", editor),
        item(_("Projects"), "folder", "/projects/", owner),
        item(_("API tokens"), "key", "/tokens/"),
    ]
    administration = [
        item(_("Workers"), "memory", "/workers/", administrator),
        item(_("System settings"), "settings", "/settings/", administrator),
        item(_("System jobs"), "cleaning_services", "/system-jobs/", administrator),
        item(_("Properties"), "tune", "/properties/", administrator),
        item(_("SQL maintains"), "database", "/maintains/", administrator),
        item(_("Roles"), "badge", "/roles/", administrator),
        item(_("Users"), "person", "/users/", administrator),
        item(_("Groups"), "group", "/groups/", administrator),
        item(_("Audit log"), "receipt_long", "/audit/", administrator),
        item(_("Outbox"), "outbox", "/outbox/", administrator),
    ]
    sections = [
        Section("", watching),
        Section(_("Set up"), setting_up),
        Section(_("Administration"), administration, folds=True),
    ]
    return [section for section in sections if section.entries]
