"""Why a request to Dueline failed."""

from collections.abc import Mapping


class ClientError(Exception):
    """`status` is the HTTP status, or None if there was no answer."""

    def __init__(
        self, message: str, status: int | None = None, fields: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        #: What is wrong, by field, such as `schedules[0].cron`.
        self.fields = dict(fields or {})


class Unreachable(ClientError):
    """Dueline did not answer in time, or cannot just now. A change may still have been made."""


class NotAllowed(ClientError):
    """The token is wrong, expired or revoked, or its user lacks the permission."""


class NotFound(ClientError):
    """It does not exist, or the token's user may not view it."""


class Invalid(ClientError):
    """Something that was sent is wrong; `fields` says what."""


class Refused(ClientError):
    """It cannot be done as things stand, such as launching an inactive task."""


ERRORS_BY_STATUS: dict[int, type[ClientError]] = {
    400: Invalid,
    401: NotAllowed,
    403: NotAllowed,
    404: NotFound,
    409: Refused,
    412: Refused,
    413: Invalid,
    422: Invalid,
    502: Unreachable,
    503: Unreachable,
    504: Unreachable,
}
