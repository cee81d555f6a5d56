"""Model fields for secrets. These are encrypted in the database, unless they are empty."""

import json
from typing import Any

from django.db import models

from servers.encryption import decrypt, encrypt
from servers.secret_files import MAX_SECRET_PATH, validate_path


def secret_file_field(label: Any) -> "models.CharField[str, str]":
    """The path of a file that holds a secret. The path itself is none."""
    return models.CharField(
        label,
        max_length=MAX_SECRET_PATH,
        blank=True,
        default="",
        db_default="",
        validators=[validate_path],
    )


class EncryptedTextField(models.TextField[str, str]):
    def from_db_value(self, value: str | None, *_: object) -> str:
        return decrypt(value) if value else ""

    def get_prep_value(self, value: str) -> str:
        return encrypt(value) if value else ""


class EncryptedDictField(models.Field[dict[str, Any], dict[str, Any]]):
    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: object) -> dict[str, Any]:
        return json.loads(decrypt(value)) if value else {}

    def get_prep_value(self, value: dict[str, Any]) -> str:
        return encrypt(json.dumps(value)) if value else ""
