"""`machine` and `owner`."""

from collections import defaultdict
from difflib import get_close_matches

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.importers.jil.estate import Estate
from scheduler_site.definitions.importers.jil.jobs import JilJob
from scheduler_site.definitions.parsing.shapes import quoted


def server_of(jil: JilJob, estate: Estate) -> str:
    """Empty for the worker's host. The job is left out if that may be a mistake."""
    job, attribute = jil.job, jil.take("machine")
    if attribute is None:
        keys = [key[:20] for key in jil.attributes]
        if near := get_close_matches("machine", keys, n=1, cutoff=0.7):
            job.leave_out(job.place, _("It has no machine, but %s. Correct that.") % near[0])
        else:
            job.remark(job.place, _("It names no machine, so it runs on the worker's host."))
        return ""
    machine, place = attribute.value, attribute.place
    if "$" in machine or "`" in machine:
        job.warn(place, _("AutoSys works its machine out at each run. Choose a server for it."))
    elif "," in machine:
        names = [name.strip() for name in machine.split(",")]
        machine = next((name for name in names if name.lower() not in ("", "localhost")), machine)
        text = _("AutoSys picks one of several machines. It always runs on %s: check that.")
        job.warn(place, text % quoted(machine))
    elif estate.setting("machine", machine, "machine"):
        text = _("%s stands for several machines, and a server for one. Choose its host.")
        job.warn(place, text % quoted(machine))
    return _server_for(machine, place, estate)


def _server_for(machine: str, place: Place, estate: Estate) -> str:
    node = estate.setting("machine", machine, "node_name")
    return estate.imported.server_for(machine, place, node.value if node else "")


def add_unused_machines(estate: Estate) -> None:
    for name, statement in estate.defined["machine"].items():
        _server_for(name, statement.head.place, estate)


def note_owners(estate: Estate) -> None:
    """A server has one login, so an owner is kept only if all the machine's jobs share it."""
    owned = [(jil, owner) for jil in estate.jobs.values() if (owner := jil.take("owner"))]
    # AutoSys writes an owner as user@host, where the host is the one that defined the job.
    users = defaultdict(set)
    for jil, owner in owned:
        if not jil.is_box:
            users[jil.job.task["server"]].add(owner.value.partition("@")[0])
    for jil, owner in owned:
        server, user = jil.job.task.get("server"), owner.value.partition("@")[0]
        words = {"user": quoted(user), "server": quoted(server)}
        if jil.is_box:
            jil.job.remark(owner.place, _("A group runs nothing itself, and so needs no owner."))
        elif not server:
            text = _("It ran as its owner %(user)s, and will run as the worker's user. Check that.")
            jil.job.lose(owner.place, text % words)
        elif len(users[server]) > 1:
            text = _("It ran as its owner %(user)s, unlike others on %(server)s. Use “become”.")
            jil.job.lose(owner.place, text % words)
        else:
            text = _("It ran as its owner %(user)s. Give %(server)s that login.")
            jil.job.remark(owner.place, text % words)
