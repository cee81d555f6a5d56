"""What holds for every request, to a page or to the API."""

import logging
from collections.abc import Callable, Iterator

from django.conf import settings
from django.core.exceptions import BadRequest, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from scheduler_site.ping_paths import PING_PATH

API_PATH = "scheduler/api/v1/"

logger = logging.getLogger(__name__)


class _Middleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response


class ContentSecurityPolicy(_Middleware):
    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        rules = settings.DUELINE_CONTENT_SECURITY_POLICY.items()
        response.setdefault("Content-Security-Policy", "; ".join(map(" ".join, rules)))
        return response


class RefuseBadRequests(_Middleware):
    """Answers a request that is too large, is unreadable or holds a NUL with a 4xx and why."""

    def __call__(self, request: HttpRequest) -> HttpResponse:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        try:
            length = int(request.META.get("CONTENT_LENGTH") or 0)
        except ValueError:
            return _refusal(request, 400, _("The request's length is not a number."))
        # A ping reads only the start of its body, and must not be lost for a long output.
        if length > limit and not _is_ping(request):
            return _refusal(request, 413, _("The request is over %s.") % filesizeformat(limit))
        try:
            place = next(_places_with_nul(request), None)
        except (BadRequest, MultiPartParserError, SuspiciousOperation) as error:
            return _refusal(request, 400, _("The request cannot be read: %s") % error)
        if place is not None:
            return _refusal(request, 400, _("There is a NUL character in %r.") % place[:100])
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OperationalError | InterfaceError):
            logger.error("The database cannot be used: %s", str(error).partition("\n")[0])
            return _refusal(request, 503, _("The database cannot be used just now."))
        return None


def _places_with_nul(request: HttpRequest) -> Iterator[str]:
    """The path or field names that hold a NUL, which PostgreSQL can neither store nor search."""
    if "\0" in request.path:
        yield request.path
    # The API's bodies are JSON, whatever type they claim, and its parser checks them.
    has_no_form = _is_for_api(request) or _is_ping(request)
    for data in [request.GET] if has_no_form else [request.GET, request.POST]:
        for name, values in data.lists():
            if "\0" in name or any("\0" in value for value in values):
                yield name


def _is_for_api(request: HttpRequest) -> bool:
    return request.path_info.startswith(f"/{API_PATH}")


def _is_ping(request: HttpRequest) -> bool:
    return request.path_info.startswith(f"/{PING_PATH}")


def _refusal(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if _is_for_api(request):
        return JsonResponse({"detail": message, "errors": []}, status=status)
    return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
