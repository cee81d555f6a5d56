"""The API's own documentation, from the Swagger UI that django-ninja bundles."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe


@login_required
@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    swagger = {"url": reverse("api:openapi-json"), "deepLinking": True, "validatorUrl": None}
    return render(request, "api/docs.html", {"swagger": swagger})
