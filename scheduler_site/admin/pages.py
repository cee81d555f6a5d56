"""Turning a template into a page of the site."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def page(
    request: HttpRequest, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """`context` gives the `title`, and may give `crumbs`: the (label, URL) pairs before it."""
    return render(request, template, admin.site.each_context(request) | context, status=status)
