"""The task wizard and the schedule editor."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
