"""The sidebar."""

from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

from tasks.access import projects_where
from tasks.models import Permission, Pool
from tasks.models.project import is_administrator


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    user = request.user
    administrator = is_administrator(user)
    editor = administrator or projects_where(user, Permission.EDIT).exists()
    owner = administrator or projects_where(user, Permission.MANAGE_MEMBERS).exists()

    def item(title: str, icon: str, link: str, shown: bool = True, also: str = "") -> Any:
        below = link != "/" and request.path.startswith((link, also or link))
        active = below or request.path == link
        return shown and {"title": title, "icon": icon, "link": link, "active": active}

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
    groups: list[dict[str, Any]] = [
        {"items": watching},
        {"title": _("Set up"), "items": setting_up, "separator": True},
        {
            "title": _("Administration"),
            "items": administration,
            "separator": True,
            "collapsible": True,
        },
    ]
    return [group | {"items": list(filter(None, group["items"]))} for group in groups]
