"""The requests of answers.txt, each made as one visitor and then undone."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.db import transaction
from django.test import Client

from tests.support.api import API

VISITORS = ["anonymous", "outsider", "viewer", "operator", "editor", "owner", "admin"]


@dataclass(frozen=True)
class Request:
    answers: dict
    method: str
    url: str
    body: str = ""

    def __str__(self):
        return f"{self.method} {self.url} {self.body}".strip()


def requests(ids):
    values = ids | {"api": API.rstrip("/")}
    for line in Path(__file__).with_name("answers.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            words = re.sub(r"\{(\w+)\}", lambda name: str(values[name[1]]), line).split(None, 9)
            yield Request(dict(zip(VISITORS, words, strict=False)), *words[len(VISITORS) :])


class Visitor:
    """Holds both a login and a token, as each door takes one of them."""

    def __init__(self, world, name):
        self.client = Client(raise_request_exception=False)
        if caller := world.callers.get(name):
            self.client.force_login(caller.user)
            self.client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {caller.token}"
        self.cookies = self.client.cookies.output(attrs=[], header="")

    @contextmanager
    def trying(self, request):
        """Gives the response, with `text` even if it is a download. Afterwards all is as before."""
        is_json = request.url.startswith(API)
        kind = "application/json" if is_json else "application/x-www-form-urlencoded"
        self.client.cookies.clear()
        self.client.cookies.load(self.cookies)
        with transaction.atomic():
            response = self.client.generic(request.method, request.url, request.body, kind)
            response.text = response.getvalue().decode(errors="replace")
            yield response
            transaction.set_rollback(True)
