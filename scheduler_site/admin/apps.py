from django.contrib.admin.apps import SimpleAdminConfig


class ScreensConfig(SimpleAdminConfig):
    """Django's admin without its discovery: no library adds a page unasked."""

    default_site = "scheduler_site.admin.site.DuelineSite"
