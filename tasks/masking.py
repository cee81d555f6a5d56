"""Keeps secrets out of what is stored and shown."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

MASK = "********"
#: A shorter line of a secret, such as a lone bracket, would be masked all over ordinary output.
_SHORTEST_LINE = 4
_PLAIN = re.compile(r"[A-Za-z0-9_.-]+")
#: What bash prints as escapes: control characters, and in the C locale all that is not ASCII.
_UNPRINTABLE = (r"[\x00-\x1f\x7f]", r"[^ -~]")
_C_ESCAPES = dict(zip("\a\b\x1b\f\n\r\t\v\\'", "abEfnrtv\\'", strict=True))


def mask(text: str, secrets: Iterable[str]) -> str:
    return Masker(secrets).feed(text, final=True)


def storable(text: str) -> str:
    """Replace NULs, which PostgreSQL cannot store, and lone surrogates, which no database can."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def _parts(secret: str) -> set[str]:
    """The whole secret and each of its lines, which a command may print separately."""
    lines = (line.strip() for line in secret.splitlines())
    return {secret, *(line for line in lines if len(line) >= _SHORTEST_LINE)}


def _spellings(secret: str) -> set[str]:
    """As typed, and as it reads in a URL, in JSON, in a traceback, on a terminal or in a shell."""
    if _PLAIN.fullmatch(secret):
        return {secret}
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
        *_shell_spellings(secret),
    }


def _shell_spellings(secret: str) -> set[str]:
    words = secret.split()
    traced = (" ".join(_as_traced(word, odd) for word in words) for odd in _UNPRINTABLE)
    return {
        # `echo $secret`, and the same under `bash -x`.
        " ".join(words),
        *(re.sub(r"^\$?'|'$", "", text) for text in traced),
        # Inside single quotes: `bash -x`, dash's `set`, and SQL.
        *(secret.replace("'", escaped) for escaped in ("'\\''", "'\"'\"'", "''")),
        # Inside double quotes: `export -p` and `declare`.
        re.sub(r'["$`\\]', r"\\\g<0>", secret),
        # `printf %q`.
        re.sub(r"""[ !"$&'()*,;<>?\[\\\]^`{|}]|^[#~]""", r"\\\g<0>", secret),
        # Inside $'…'.
        *(_c_escaped(secret, odd) for odd in _UNPRINTABLE),
    }


def _as_traced(word: str, unprintable: str) -> str:
    if re.search(r"""[!"$&'()*;<>?\[\\\]^`{|}]|^[#~]""", word):
        return "'{}'".format(word.replace("'", "'\\''"))
    return f"$'{_c_escaped(word, unprintable)}'" if re.search(unprintable, word) else word


def _c_escaped(text: str, unprintable: str) -> str:
    return re.sub(rf"{unprintable}|[\\']", _c_escape, text)


def _c_escape(match: re.Match[str]) -> str:
    if letter := _C_ESCAPES.get(match[0]):
        return f"\\{letter}"
    return "".join(f"\\{byte:03o}" for byte in match[0].encode())


class Masker:
    """Masks a text that arrives in pieces, even where a secret is split between two pieces."""

    def __init__(self, secrets: Iterable[str]) -> None:
        parts = {part for secret in secrets if secret.strip() for part in _parts(storable(secret))}
        self._spellings = sorted({text for part in parts for text in _spellings(part)} - {""})
        self._longest = max(map(len, self._spellings), default=0)
        self._held = ""

    @property
    def held(self) -> str:
        """The end of what was fed, which more text could complete into a secret."""
        return self._held

    def feed(self, text: str, final: bool = False) -> str:
        if not self._spellings:
            return text
        text = self._held + text
        certain = len(text) if final else self._unfinished_from(text)
        # A plain search is far quicker than a pattern with a branch for each line of a key.
        present = sorted((each for each in self._spellings if each in text), key=len, reverse=True)
        if not present:
            self._held = text[certain:]
            return text[:certain]
        pattern = re.compile("|".join(map(re.escape, present)))
        for match in pattern.finditer(text):
            if match.start() < certain < match.end():
                certain = match.start()
        self._held = text[certain:]
        return pattern.sub(MASK, text[:certain])

    def _unfinished_from(self, text: str) -> int:
        """Where the longest suffix starts that more text could complete into a secret."""
        for start in range(max(len(text) - self._longest + 1, 0), len(text)):
            ending = text[start:]
            # In sorted order, the spellings that start with this suffix come right after it.
            after = bisect_right(self._spellings, ending)
            if after < len(self._spellings) and self._spellings[after].startswith(ending):
                return start
        return len(text)
