"""The client's requests: JSON to and from the API, and failures as `ClientError`."""

import json
import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx

from dueline import trust
from dueline.client_errors import ERRORS_BY_STATUS, ClientError, Unreachable
from dueline.transfer import transport_to

Verify = ssl.SSLContext | bool | str | os.PathLike[str]


def _trusted(verify: Verify) -> ssl.SSLContext | bool:
    if verify is True:
        return trust.for_private_authorities(httpx.create_ssl_context())
    if isinstance(verify, str | os.PathLike):
        file, folder = (None, verify) if Path(verify).is_dir() else (verify, None)
        return trust.for_private_authorities(ssl.create_default_context(cafile=file, capath=folder))
    return verify


class Connection:
    def __init__(self, url: str, token: str, timeout: float, verify: Verify) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("The address must start with http:// or https://.")
        # A token read from a file ends in a newline.
        token = token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise ValueError("The token must be the one line that `dueline token` printed.")
        self._http = httpx.Client(
            base_url=f"{url.rstrip('/')}/scheduler/api/v1/",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=timeout,
            transport=transport_to(url, _trusted(verify)),
        )
        self._host = self._http.base_url.netloc.decode()

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str | int | list[str] | None] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Any:
        try:
            response = self._http.request(
                method,
                path,
                # As text, dates, times and decimals are what a definition file would hold.
                content=None if body is None else json.dumps(body, default=str),
                params={name: value for name, value in (query or {}).items() if value is not None},
                headers=headers,
                timeout=self._http.timeout if timeout is None else timeout,
            )
        except httpx.RequestError as error:
            raise Unreachable(f"No answer from Dueline at {self._host}: {error}") from error
        status = response.status_code
        if status == httpx.codes.NO_CONTENT:
            return None
        try:
            answer = response.json()
            if response.is_success:
                return answer
            message = answer["detail"]
            fields = {problem["field"]: problem["message"] for problem in answer["errors"]}
        except (ValueError, KeyError, TypeError):
            # A proxy's page, or another program's.
            message = f"{self._host} answered {status} {response.reason_phrase}, not as Dueline."
            if response.has_redirect_location:
                message += f" It redirects to {response.headers['Location']}."
            fields = {}
        raise ERRORS_BY_STATUS.get(status, ClientError)(message, status, fields)
