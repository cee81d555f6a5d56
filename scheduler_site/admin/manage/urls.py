from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.models import Group, User
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from scheduler_site.admin.manage import (
    accounts,
    audit_log,
    calendar_dates,
    calendars,
    connections,
    default_reports,
    groups,
    maintains,
    maintenance,
    members,
    outbox,
    pools,
    projects,
    properties,
    roles,
    servers,
    system,
    tokens,
)
from scheduler_site.admin.manage.imports.view import import_jobs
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
    _admin("servers/<int:pk>/test/", connections.try_connection, "test_server"),
    _admin("servers/<int:pk>/test-mail/", connections.try_mail, "test_mail"),
    _admin("servers/<int:pk>/forget-key/", connections.forget_key, "forget_key"),
    _admin("servers/<int:pk>/windows/add/", maintenance.add_window, "add_window"),
    _admin("servers/windows/<int:pk>/remove/", maintenance.remove_window, "remove_window"),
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
    path("pools/", pools.pool_list, name="pools"),
    _admin("pools/add/", pools.pool_page, "add_pool"),
    _admin("pools/delete/", pools.delete, "delete_pools"),
    path("pools/<int:pk>/", pools.pool_page, name="pool"),
    path("import/crontab/", import_jobs, name="import_crontab"),
    path("projects/", projects.project_list, name="projects"),
    _admin("projects/add/", projects.project_page, "add_project"),
    _admin("projects/delete/", projects.delete, "delete_projects"),
    path("projects/<int:pk>/", projects.project_page, name="project"),
    path("projects/<int:pk>/members/add/", members.add_member, name="add_member"),
    path(
        "projects/<int:pk>/members/<int:member>/remove/",
        members.remove_member,
        name="remove_member",
    ),
    _admin("projects/<int:pk>/reports/add/", default_reports.report_page, "add_default_report"),
    _admin(
        "projects/<int:pk>/reports/<int:report>/", default_reports.report_page, "default_report"
    ),
    _admin(
        "projects/<int:pk>/reports/<int:report>/remove/",
        default_reports.remove,
        "remove_default_report",
    ),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/add/", tokens.add, name="add_token"),
    path("tokens/revoke/", tokens.revoke, name="revoke_tokens"),
    _admin("users/", accounts.user_list, "users"),
    _admin("users/add/", accounts.user_page, "add_user"),
    _admin("users/delete/", accounts.delete, "delete_users", model=User, list_view="admin:users"),
    _admin("users/<int:pk>/", accounts.user_page, "user"),
    _admin("groups/", groups.group_list, "groups"),
    _admin("groups/add/", groups.group_page, "add_group"),
    _admin(
        "groups/delete/", accounts.delete, "delete_groups", model=Group, list_view="admin:groups"
    ),
    _admin("groups/<int:pk>/", groups.group_page, "group"),
    _admin("roles/", roles.role_list, "roles"),
    _admin("roles/add/", roles.role_page, "add_role"),
    _admin("roles/delete/", roles.delete, "delete_roles"),
    _admin("roles/<int:pk>/", roles.role_page, "role"),
    _admin("properties/", properties.property_list, "properties"),
    _admin("properties/add/", properties.property_page, "add_property"),
    _admin("properties/delete/", properties.delete, "delete_properties"),
    _admin("properties/<int:pk>/", properties.property_page, "property"),
    _admin("maintains/", maintains.maintain_list, "maintains"),
    _admin("maintains/add/", maintains.maintain_page, "add_maintain"),
    _admin("maintains/delete/", maintains.delete, "delete_maintains"),
    _admin("maintains/<int:pk>/", maintains.maintain_page, "maintain"),
    _admin("settings/", system.settings_page, "settings"),
    _admin("system-jobs/", system.system_jobs, "system_jobs"),
    _admin("audit/", audit_log.audit_log, "audit"),
    _admin("outbox/", outbox.outbox, "outbox"),
    _admin("outbox/retry/", outbox.retry, "retry_messages"),
    _admin("outbox/give-up/", outbox.give_up, "give_up_messages"),
]
