"""Secrets at rest: Fernet, with older keys kept for reading during a rotation."""

from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

_REMEDY = "Restore it from a backup, or set DUELINE_ENCRYPTION_KEY to the same key."


def keys() -> tuple[str, ...]:
    """The keys, newest first. The file is read each time, so a rotation needs no restart."""
    if settings.DUELINE_ENCRYPTION_KEYS:
        return tuple(settings.DUELINE_ENCRYPTION_KEYS)
    try:
        return tuple(settings.DUELINE_KEY_FILE.read_text().split())
    except FileNotFoundError:
        raise ImproperlyConfigured(
            f"The encryption key {settings.DUELINE_KEY_FILE} is missing. {_REMEDY}"
        ) from None


@lru_cache(maxsize=2)
def _cipher(keys: tuple[str, ...]) -> MultiFernet:
    try:
        return MultiFernet([Fernet(key) for key in keys])
    except ValueError:
        raise ImproperlyConfigured(f"The encryption key is damaged. {_REMEDY}") from None


def encrypt(text: str) -> str:
    return _cipher(keys()).encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    try:
        return _cipher(keys()).decrypt(token).decode()
    except InvalidToken:
        raise ImproperlyConfigured(
            f"The encryption key is not the one that this database's secrets have. {_REMEDY}"
        ) from None
