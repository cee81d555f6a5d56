"""Healthchecks' pinging protocol, which needs no login, and the routes that give its address."""

import re

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods
from ninja import Field, Router, Schema

from scheduler_site.api.errors import REFUSALS
from scheduler_site.api.tasks import visible_task
from scheduler_site.operations.pings import ping_url, renew_ping_url
from tasks.engine.controls import pings
from tasks.models import Ping
from tasks.runtime.chunks import Chunk, Chunker

MAX_PING_BODY_BYTES = 100_000
MAX_RID_LENGTH = 100

_PATH = re.compile(r"(?P<key>[0-9a-f-]{36})(/(?P<kind>start|fail|log)|/(?P<code>[0-9]{1,10}))?/?")

router = Router(tags=["tasks"])


class PingUrlOut(Schema):
    url: str = Field(description="Secret: whoever has it can report on the task.")


@router.get("tasks/{name}/ping_url", response={200: PingUrlOut, **REFUSALS})
def get_ping_url(request: HttpRequest, name: str) -> object:
    """The address that an outside job pings."""
    task = visible_task(request, name)
    return {"url": ping_url(request.user, task, request.build_absolute_uri("/"))}


@router.post("tasks/{name}/ping_url", response={200: PingUrlOut, **REFUSALS})
def renew(request: HttpRequest, name: str) -> object:
    """Give an outside job a new address. The old one stops working at once."""
    renew_ping_url(request.user, visible_task(request, name))
    return get_ping_url(request, name)


@csrf_exempt
@never_cache
@require_http_methods(["HEAD", "GET", "POST"])
def take_ping(request: HttpRequest, rest: str) -> HttpResponse:
    if not (path := _PATH.fullmatch(rest)):
        return _answer(404, "not found")
    exit_code, rid = int(path["code"]) if path["code"] else None, request.GET.get("rid", "")
    if (exit_code or 0) > 255:
        return _answer(400, _("An exit code is at most 255."))
    if len(rid) > MAX_RID_LENGTH:
        return _answer(400, _("A rid is at most %d characters long.") % MAX_RID_LENGTH)
    kind = path["kind"] or (Ping.Kind.FAIL if exit_code else Ping.Kind.SUCCESS)
    body = _output_of(request, path["key"])
    try:
        pings.receive(path["key"], Ping(kind=kind, exit_code=exit_code, rid=rid, body=body))
    except pings.UnknownKey:
        return _answer(404, "not found")
    except pings.TooManyPings as refusal:
        answer = _answer(429, str(refusal))
        answer["Retry-After"] = "60"
        return answer
    return _answer(200, "OK")


def _output_of(request: HttpRequest, key: str) -> str:
    """The body as text, whatever type it claims. A job that traces itself prints its own key."""
    data = request.read(MAX_PING_BODY_BYTES + 1)
    chunks: list[Chunk] = []
    chunker = Chunker([key], chunks.append)
    chunker.write(data[:MAX_PING_BODY_BYTES], "stdout")
    if len(data) > MAX_PING_BODY_BYTES:
        chunker.drop_held("stdout")
        cut = f"\n[... only the first {MAX_PING_BODY_BYTES:,} bytes were kept ...]\n"
        chunker.write(cut.encode(), "stdout")
    chunker.flush()
    chunker.seal()
    return "".join(chunk.text for chunk in chunks)


def _answer(status: int, text: str) -> HttpResponse:
    headers = {"Ping-Body-Limit": str(MAX_PING_BODY_BYTES), "Access-Control-Allow-Origin": "*"}
    return HttpResponse(text, "text/plain; charset=utf-8", status, headers=headers)
