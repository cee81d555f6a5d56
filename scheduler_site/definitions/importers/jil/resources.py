"""Resources as pools."""

import re

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.names import UniqueNames
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.importers.jil.estate import Estate
from scheduler_site.definitions.importers.jil.jobs import JilJob
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from tasks.models.pool import ALL, MAX_POOL_SIZE

_REQUEST = re.compile(
    r"\s*+(?:and\b|&|,)?\s*+\(\s*+(?P<name>[^(),\s]++)\s*+"
    r"(?:,\s*+quantity\s*+=\s*+(?P<quantity>all|0*[1-9][0-9]{0,8})\s*+"
    r"|,\s*+free\s*+=\s*+(?P<free>[yna])\s*+){0,2}\)",
    re.IGNORECASE | re.ASCII,
)


class Pools:
    def __init__(self, estate: Estate) -> None:
        self._estate = estate
        self._taken = UniqueNames()
        #: By the resource's name.
        self._pools: dict[str, Definition] = {}
        self._sized: set[str] = set()
        for name in estate.defined["resource"]:
            amount, pool = estate.setting("resource", name, "amount"), self._pool(name)
            if amount and re.fullmatch("[0-9]{1,9}", amount.value):
                self._sized.add(name)
                pool["size"] = min(int(amount.value), MAX_POOL_SIZE)
                if int(amount.value) > MAX_POOL_SIZE:
                    text = _("A pool holds at most %d. Scale this one and its shares down.")
                    estate.imported.note(amount.place, text % MAX_POOL_SIZE)
            if description := estate.setting("resource", name, "description"):
                pool["description"] = description.value

    def add_uses(self, jil: JilJob) -> None:
        for attribute in jil.take_all("resources"):
            text, at = attribute.value, 0
            while request := _REQUEST.match(text, at):
                self._use(jil, request, attribute.place)
                at = request.end()
            if at < len(text):
                jil.unreadable(attribute._replace(written=text[at:]), "(NAME, QUANTITY=1)")

    def _pool(self, resource: str) -> Definition:
        if resource not in self._pools:
            name = self._taken.take(resource.replace(":", "-"))
            self._pools[resource] = self._estate.imported.pools[name] = {"name": name, "size": 1}
        return self._pools[resource]

    def _use(self, jil: JilJob, request: re.Match[str], place: Place) -> None:
        resource, quantity = request["name"], (request["quantity"] or "1").lower()
        pool, name = self._pool(resource), quoted(resource)
        share: int | str = ALL if quantity == ALL else min(int(quantity), MAX_POOL_SIZE)
        if resource not in self._sized:
            pool["size"] = max(pool["size"], share if isinstance(share, int) else 1)
            text = _("The amount of %s is not in these files. Check the size of its pool.")
            jil.job.lose(place, text % name)
        elif isinstance(share, int) and share > pool["size"] > 0:
            share = ALL
            jil.job.lose(place, _("It asks for more than %s has, and takes all. Check it.") % name)
        kind = self._estate.setting("resource", resource, "res_type")
        if (kind and kind.value.lower() != "r") or (request["free"] or "a").lower() != "a":
            text = _("It holds its share of %s while it runs, and always frees it. Check that.")
            jil.job.lose(place, text % name)
        jil.job.task.setdefault("uses", {})[pool["name"]] = share
