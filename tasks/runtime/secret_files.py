"""The secret files of one attempt. Its own thread reads them, so a slow one delays no other."""

import hashlib
from dataclasses import replace

from dueline import Failure
from servers.secret_files import read_secret, with_files_read
from tasks.runtime.spec import ClaimedAttempt, RunSpec, ServerSpec


class SecretFiles:
    def __init__(self, attempt: ClaimedAttempt) -> None:
        self._attempt = attempt
        self._texts: dict[str, str] = {}
        #: The secrets of its servers, to be masked.
        self.logins: list[str] = []

    def for_servers(self, spec: RunSpec, is_adopted: bool) -> RunSpec:
        """The spec with its servers' secrets. A server whose file is amiss has that as refusal."""
        if is_adopted:
            # The work runs on whatever the files hold, and each try to reach it reads them again.
            server = spec.server and self._for_server(spec.server)
            return replace(spec, server=server) if server and not server.refusal else spec
        if not (spec.server or spec.named_servers):
            return spec
        return replace(
            spec,
            server=spec.server and self._for_server(spec.server),
            named_servers={key: self._for_server(each) for key, each in spec.named_servers.items()},
        )

    def _for_server(self, server: ServerSpec) -> ServerSpec:
        if server.connection is None:
            return server
        try:
            connection = with_files_read(server.connection)
        except Failure as failure:
            return replace(server, refusal=str(failure))
        self.logins += connection.secrets
        return replace(server, connection=connection)

    def read(self, path: str, parameter: str) -> str:
        if path not in self._texts:
            self._texts[path] = read_secret(path, f"the parameter {parameter}")
        return self._texts[path]

    def noted(self) -> ClaimedAttempt:
        """The attempt, with what tells an adopter whether the files still hold the same."""
        return replace(self._attempt, secrets_digest=self._digest())

    @property
    def have_changed(self) -> bool:
        """For an adopter, once it has read those that it can."""
        return self._digest() != self._attempt.secrets_digest

    def _digest(self) -> str:
        salted = repr([self._attempt.handle, sorted(self._texts.items())])
        return hashlib.sha256(salted.encode()).hexdigest()
