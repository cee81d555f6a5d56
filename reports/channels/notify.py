"""Chat and webhooks, through Apprise."""

import re
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from dueline import Failure
from reports.apprise_urls import complaints
from reports.audience import Sight
from reports.delivery import Delivery, Undeliverable
from reports.models import Event
from tasks.masking import mask

_TONES: dict[str, NotifyType] = {
    Event.OK: NotifyType.SUCCESS,
    Event.ERROR: NotifyType.FAILURE,
    Event.TIMEOUT: NotifyType.FAILURE,
    Event.LOST: NotifyType.FAILURE,
}


def send(delivery: Delivery) -> None:
    url, letter = delivery.message.url, delivery.letter
    heard: list[str] = []
    complaints.set(heard)
    # With an overall time limit it would queue in a small shared pool, behind silent services.
    # The limits on connecting and on each read hold all the same.
    services = Apprise(asset=AppriseAsset(async_mode=False, service_timeout=0))
    if not services.add([url]):
        raise Undeliverable("Apprise cannot use this URL on this worker.")
    title = letter.title(Sight())
    sent = services.notify(
        title=title,
        body="\n".join(filter(None, [letter.short_text(Sight()) or title, letter.link])),
        body_format=NotifyFormat.TEXT,
        notify_type=_TONES.get(letter.facts.status, NotifyType.WARNING),
    )
    if not sent:
        raise Failure(mask(" ".join(heard), _secrets_in(url)) or "The service did not take it.")


def _secrets_in(url: str) -> list[str]:
    """Any part can be the token: with many services it stands where a host would."""
    parts = re.findall(r"[^:/@?&=#]{4,}", url.partition("://")[2])
    return [url, *parts, *map(unquote, parts)]
