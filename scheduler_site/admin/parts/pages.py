"""Turning a template into a page of the site, a live region, or a dialog."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

#: The status that tells htmx to stop polling.
STOP_POLLING = 286


def page(
    request: HttpRequest, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """Render a page. `context` gives the `title`, and may give `crumbs` as (label, URL) pairs."""
    return render(request, template, admin.site.each_context(request) | context, status=status)


def is_partial(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def live_page(
    request: HttpRequest, name: str, context: dict[str, Any], *, settled: bool = False
) -> HttpResponse:
    """The page `name`, or for a poll only its live region. `settled` makes that the last poll.

    Live parts that stand apart from the region (`data-live-part`) are sent with it, out of band.
    """
    if is_partial(request):
        status = STOP_POLLING if settled else 200
        return render(
            request, f"screens/{name}_live.html", context | {"polled": True}, status=status
        )
    return page(request, f"screens/{name}.html", context)


def dialog(request: HttpRequest, name: str, context: dict[str, Any]) -> HttpResponse:
    """Render a dialog: a modal for an htmx request, or a whole page if its URL is opened."""
    template = f"screens/dialogs/{name}.html"
    context = {"next": way_back(request)} | context
    if is_partial(request):
        return render(request, template, context | {"modal": True})
    return page(request, "screens/dialog.html", context | {"dialog": template})


def way_back(request: HttpRequest) -> str:
    """The page on which a button was pressed."""
    address = request.POST.get("next") or request.headers.get("HX-Current-URL", "")
    if url_has_allowed_host_and_scheme(address, request.get_host()):
        return address
    return reverse("admin:index")


def go_to(request: HttpRequest, address: str) -> HttpResponse:
    response = HttpResponseRedirect(address)
    if is_partial(request):
        return HttpResponse(headers={"HX-Redirect": response.url})
    return response
