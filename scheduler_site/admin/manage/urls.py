from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from scheduler_site.admin.manage import calendar_dates, calendars, servers
from tasks.access import require_administrator


def _admin(route: str, view: Callable[..., HttpResponse], name: str, **fixed: Any) -> URLPattern:
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        require_administrator(request.user)
        return view(request, **arguments)

    return path(route, guarded, fixed, name=name)


urlpatterns: list[URLPattern] = [
    _admin("servers/", servers.server_list, "servers"),
    _admin("servers/add/", servers.server_page, "add_server"),
    _admin("servers/activate/", servers.set_active, "activate_servers", active=True),
    _admin("servers/deactivate/", servers.set_active, "deactivate_servers", active=False),
    _admin("servers/delete/", servers.delete, "delete_servers"),
    _admin("servers/<int:pk>/", servers.server_page, "server"),
    _admin("servers/<int:pk>/test/", servers.try_connection, "test_server"),
    _admin("servers/<int:pk>/test-mail/", servers.try_mail, "test_mail"),
    _admin("servers/<int:pk>/forget-key/", servers.forget_key, "forget_key"),
    _admin("servers/<int:pk>/windows/add/", servers.add_window, "add_window"),
    _admin("servers/windows/<int:pk>/remove/", servers.remove_window, "remove_window"),
    _admin("calendars/", calendars.calendar_list, "calendars"),
    _admin("calendars/add/", calendars.edit, "add_calendar"),
    _admin("calendars/regions/", calendars.region_options, "calendar_regions"),
    _admin("calendars/activate/", calendars.set_active, "activate_calendars", active=True),
    _admin("calendars/deactivate/", calendars.set_active, "deactivate_calendars", active=False),
    _admin("calendars/delete/", calendars.delete, "delete_calendars"),
    _admin("calendars/<int:pk>/", calendars.calendar_page, "calendar"),
    _admin("calendars/<int:pk>/edit/", calendars.edit, "edit_calendar"),
    _admin("calendars/<int:pk>/effect/", calendars.preview_edit, "calendar_effect"),
    _admin("calendars/<int:pk>/days/<str:day>/", calendar_dates.day_dialog, "calendar_day"),
    _admin("calendars/<int:pk>/import/", calendar_dates.import_file, "import_dates"),
    _admin("calendars/<int:pk>/import/add/", calendar_dates.add_previewed, "add_dates"),
]
