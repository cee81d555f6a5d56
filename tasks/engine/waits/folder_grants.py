"""Whether a project may look into folders. It is asked at each check: a grant can be withdrawn."""

from servers.models import Server
from tasks import access
from tasks.models import Project


def refusal(project: Project, server: Server | None) -> str:
    """Why the project may not use the server, or for None the worker's host. Empty if it may."""
    if server is None:
        is_granted = access.may_use_worker_host(project)
        return "" if is_granted else access.not_granted(project, "worker_host")
    is_granted = access.granted_servers(project).filter(pk=server.pk).exists()
    return "" if is_granted else access.not_granted(project, "servers", server)
