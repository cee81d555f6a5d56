"""Logging in through an OpenID Connect provider. Imported only when one is configured."""

import logging
from collections.abc import Callable
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.signals import user_logged_in
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import Group, User
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import re_path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

logger = logging.getLogger(__name__)


class AccountAdapter(DefaultAccountAdapter):
    def respond_user_inactive(self, request: HttpRequest, user: Any) -> HttpResponse:
        return _back_to_login(request, _("Your account is inactive. Ask an administrator."))


class ProviderAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        # allauth could also tie the identity to whoever is logged in. Dueline only logs in.
        sociallogin.state["process"] = "login"

    def on_authentication_error(
        self,
        request: HttpRequest,
        provider: object,
        error: object = None,
        exception: Exception | None = None,
        extra_context: object = None,
    ) -> None:
        raise ImmediateHttpResponse(_failure(request, exception or request.GET.get("error", error)))


@receiver(user_logged_in)
def _take_groups(user: User, sociallogin: SocialLogin, **_: object) -> None:
    if claim := settings.DUELINE_OIDC_GROUPS_CLAIM:
        data = sociallogin.account.extra_data
        names = (data.get("id_token", {}) | data.get("userinfo", {})).get(claim) or []
        user.groups.set(Group.objects.filter(name__in=[names] if isinstance(names, str) else names))


def _surviving_outage(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """allauth lets through the failure to read the provider's configuration."""

    def guarded(request: HttpRequest, provider_id: str) -> HttpResponse:
        try:
            return view(request, provider_id)
        except OSError as error:
            return _failure(request, error)

    return guarded


def _failure(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %.500r", str(cause))
    return _back_to_login(request, _("Single sign-on failed. The server's log has the cause."))


def _back_to_login(request: HttpRequest, message: str) -> HttpResponse:
    messages.error(request, message)
    return redirect(settings.LOGIN_URL)


_login = require_POST(_surviving_outage(views.login))
_callback = _surviving_outage(views.callback)

# None of allauth's other pages: they would be a second door, with sign-up and no throttling.
urlpatterns = [
    re_path(r"^(?P<provider_id>sso)/login/$", _login, name="openid_connect_login"),
    re_path(r"^(?P<provider_id>sso)/callback/$", _callback, name="openid_connect_callback"),
]
