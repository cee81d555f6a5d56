"""The routes of `serve --api-only`: no pages and no login."""

from scheduler_site.api.urls import urlpatterns

__all__ = ["urlpatterns"]
