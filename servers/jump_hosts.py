"""Whether servers' jump hosts form routes that can be taken."""

from collections import defaultdict
from collections.abc import Iterable

from django.utils.translation import gettext as _

from servers.models import MAX_JUMP_HOSTS, Server


class Routes:
    """All servers as they are about to be. Jump hosts go by name, since some may be unsaved."""

    def __init__(self, servers: Iterable[Server]) -> None:
        self._types: dict[str, str] = {}
        self._via: dict[str, str] = {}
        self._behind: dict[str, list[str]] = defaultdict(list)
        for server in servers:
            self._types[server.name] = server.type
            if server.via:
                self._via[server.name] = server.via.name
                self._behind[server.via.name].append(server.name)

    def problems_of(self, name: str) -> dict[str, str]:
        """By the key of this server's definition that is at fault."""
        if self._types[name] != Server.Type.SSH and (behind := self._behind[name]):
            text = _("It is the jump host of “%s”, so it must stay an SSH server.")
            return {"type": text % behind[0]}
        problem = self._problem_with_via(name) if name in self._via else ""
        return {"via": problem} if problem else {}

    def _problem_with_via(self, name: str) -> str:
        via = self._via[name]
        if via not in self._types:
            return _("There is no server named “%s”.") % via[:200]
        if self._types[via] != Server.Type.SSH:
            return _("“%s” is no SSH server, so it cannot be a jump host.") % via
        route = [name]
        while step := self._via.get(route[-1]):
            if step in route:
                return _("The jump hosts form a cycle: %s.") % " → ".join([*route, step])
            route.append(step)
        jumps, farthest = len(route) - 1, [name]
        while farthest := [each for one in farthest for each in self._behind[one]]:
            jumps += 1
        if jumps > MAX_JUMP_HOSTS:
            return _("A route may lead through at most %d jump hosts.") % MAX_JUMP_HOSTS
        return ""
