"""Calendars, servers, imports and the other administration pages."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
