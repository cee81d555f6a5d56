"""Clients that are logged in to the screens, and what their pages say."""

import html
import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from tasks.models import Membership, Project, Role

HTMX = {"HX-Request": "true"}


def words(response):
    """The text of the page's own part, without its tags."""
    assert response.status_code in (200, 286)
    body = response.text.partition("<main")[2].partition(">")[2] or response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


@pytest.fixture
def client_with(db):
    """A client whose user holds, in the default project, a role by name or these permissions."""

    def make(role=None, **permissions):
        user = User.objects.create_user(f"user{User.objects.count()}")
        held = (
            Role.objects.get(name=role)
            if role
            else Role.objects.create(name=user.username, **permissions)
        )
        Membership.objects.create(project=Project.objects.get(name="default"), user=user, role=held)
        client = Client()
        client.force_login(user)
        client.user = user
        return client

    return make


@pytest.fixture
def other_project(db):
    return Project.objects.create(name="payroll", unrestricted=True)
