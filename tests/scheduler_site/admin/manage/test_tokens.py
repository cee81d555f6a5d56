import re

from scheduler_site import tokens
from scheduler_site.models import Token
from tests.support.screens import words


def test_a_token_is_shown_once_and_only_its_owner_revokes_it(client_with, admin_user):
    client, stranger = client_with("viewer"), client_with("viewer")
    shown = client.post("/tokens/add/", {"name": "monitor", "days": 7, "user": admin_user.pk})
    text = re.search(r"dueline_[\w-]{40,}", shown.text)[0]
    assert "no-store" in shown["Cache-Control"]
    assert text not in client.get("/tokens/").text
    assert "monitor" not in words(stranger.get("/tokens/"))
    stranger.post("/tokens/revoke/", {"id": Token.objects.get().pk})
    assert tokens.owner_of(text) == client.user
    client.post("/tokens/revoke/", {"id": Token.objects.get().pk})
    assert tokens.owner_of(text) is None
