"""The client's requests: JSON to and from the API, and failures as `ClientError`."""

import json
import ssl
from collections.abc import Mapping
from typing import Any

import httpx

from dueline.client_errors import ERRORS_BY_STATUS, ClientError, Unreachable


class Connection:
    def __init__(self, url: str, token: str, timeout: float, verify: ssl.SSLContext | bool) -> None:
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
            verify=verify,
        )
        self._host = self._http.base_url.netloc.decode()

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str | int | None] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        try:
            response = self._http.request(
                method,
                path,
                # As text, dates, times and decimals are what a definition file would hold.
                content=None if body is None else json.dumps(body, default=str),
                params={name: value for name, value in (query or {}).items() if value is not None},
                headers=headers,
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
