"""Calendars, servers, imports and the other administration pages."""

from scheduler_site.admin.manage.urls import urlpatterns

__all__ = ["urlpatterns"]
