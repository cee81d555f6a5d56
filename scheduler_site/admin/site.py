"""The admin site: open to every active user, with screens in place of an index of models."""

from functools import partial
from typing import Any

from django.contrib.auth.forms import AuthenticationForm as AnyUserForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern, URLResolver
from unfold.forms import AuthenticationForm
from unfold.sites import UnfoldAdminSite

from scheduler_site.accounts import account_changes
from scheduler_site.admin.dashboard.pulse import pulse_of
from scheduler_site.admin.navigation import sidebar

_KEPT_FROM_DJANGO = {"login", "logout", "password_change", "password_change_done"}


class LoginForm(AuthenticationForm):
    error_messages = AnyUserForm.error_messages

    def confirm_login_allowed(self, user: Any) -> None:
        """Roles decide what a user may do; the staff flag means nothing."""
        AnyUserForm.confirm_login_allowed(self, user)


class DuelineSite(UnfoldAdminSite):
    login_form = LoginForm

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        # Passed as callables, so that only a page with a header and a sidebar runs their queries.
        frame = {"pulse": partial(pulse_of, request), "menu": partial(sidebar, request)}
        return super().each_context(request) | frame

    def password_change(  # type: ignore[override]
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        response: HttpResponse = super().password_change(request, extra_context)
        # Django's view redirects only after it has saved the new password.
        if isinstance(response, HttpResponseRedirect) and isinstance(request.user, User):
            account_changes.record_new_password(request.user, request.user)
        return response

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []

    def get_urls(self) -> list[Any]:
        # Imported here, because importing the screens needs this site to exist.
        from scheduler_site.admin.urls import urlpatterns

        return [
            *map(self._behind_login, urlpatterns),
            *(url for url in super().get_urls() if getattr(url, "name", "") in _KEPT_FROM_DJANGO),
        ]

    def _behind_login(self, url: URLPattern | URLResolver) -> URLPattern | URLResolver:
        if isinstance(url, URLResolver):
            inner = [self._behind_login(each) for each in url.url_patterns]
            return URLResolver(url.pattern, inner, url.default_kwargs, url.app_name, url.namespace)
        return URLPattern(url.pattern, self.admin_view(url.callback), url.default_args, url.name)
