"""Keeps secrets out of what is stored and shown."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

MASK = "********"


def mask(text: str, secrets: Iterable[str]) -> str:
    return Masker(secrets).feed(text, final=True)


def storable(text: str) -> str:
    """PostgreSQL stores no NUL, and no database a lone surrogate."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def _spellings(secret: str) -> set[str]:
    """As typed, and as it reads in a URL, in JSON, in a traceback or on a terminal."""
    secret = storable(secret)
    return {
        secret,
        secret.strip(),
        secret.replace("\n", "\r\n"),
        quote(secret),
        quote(secret, safe=""),
        quote_plus(secret),
        json.dumps(secret)[1:-1],
        json.dumps(secret, ensure_ascii=False)[1:-1],
        repr(secret)[1:-1],
    }


class Masker:
    """Masks a text that arrives in pieces, which may part in the middle of a secret."""

    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {text for secret in secrets if secret.strip() for text in _spellings(secret)}
        self._spellings = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._spellings)))
        self._held = ""

    def feed(self, text: str, final: bool = False) -> str:
        if not self._spellings:
            return text
        text = self._held + text
        certain = len(text) if final else self._unfinished_from(text)
        for match in self._pattern.finditer(text):
            if match.start() < certain < match.end():
                certain = match.start()
        self._held = text[certain:]
        return self._pattern.sub(MASK, text[:certain])

    def _unfinished_from(self, text: str) -> int:
        """Where the longest ending starts that more text could turn into a secret."""
        for start in range(max(len(text) - len(self._spellings[0]) + 1, 0), len(text)):
            ending = text[start:]
            if any(secret != ending and secret.startswith(ending) for secret in self._spellings):
                return start
        return len(text)
