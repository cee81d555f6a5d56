"""Boxes as parallel groups."""

from collections import defaultdict

from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.importers.jil.estate import Estate
from scheduler_site.definitions.importers.jil.jobs import JilJob
from scheduler_site.definitions.parsing.shapes import quoted
from tasks.models.dependency import MAX_DEPTH, MAX_EXECUTIONS_PER_LAUNCH

_Members = dict[JilJob, list[tuple[JilJob, Place]]]


def fill_boxes(estate: Estate) -> None:
    """Call it once it is known which jobs are left out, and take those away afterwards."""
    members: _Members = defaultdict(list)
    tops = []
    for jil in estate.jobs.values():
        named = jil.take("box_name")
        box = estate.jobs.get(named.value) if named else None
        jil.is_on_its_own = not named
        if named and box and box.is_box:
            members[box].append((jil, named.place))
            continue
        tops.append(jil)
        if named and not jil.job.is_left_out:
            text = _("These files have no box %s, so nothing starts it. Import them together.")
            jil.job.warn(named.place, text % quoted(named.value))
    # The list grows by the jobs that a workflow has no room for.
    for top in tops:
        _fill(top, members, tops, estate.imported)
    for box, inside in members.items():
        for jil, place in inside:
            text = _("It is left out of %s, since boxes hold each other. Correct their box_name.")
            jil.job.warn(place, text % quoted(box.job.title))


def _fill(top: JilJob, members: _Members, tops: list[JilJob], imported: Imported) -> None:
    workflow = [(top, 1)]
    for box, depth in workflow:
        for jil, place in members.pop(box, ()):
            has_room = depth < MAX_DEPTH and len(workflow) < MAX_EXECUTIONS_PER_LAUNCH
            if has_room and jil.job.is_left_out:
                # Otherwise the group would succeed without that work.
                stand_in = imported.stand_in_for(jil.job.title)
                box.job.task["group"]["members"].append(stand_in)
                workflow.append((jil, depth + 1))
                text = _("Its member %(job)s is not imported. Put a task in the place of %(own)s.")
                box.job.warn(place, text % {"job": quoted(jil.job.title), "own": quoted(stand_in)})
            elif has_room:
                jil.box = box
                box.job.task["group"]["members"].append(jil.job.name)
                workflow.append((jil, depth + 1))
            else:
                text = _("%(job)s is left out of %(box)s, which is too deep or large. Divide it.")
                words = {"job": quoted(jil.job.title), "box": quoted(box.job.title)}
                jil.job.warn(place, text % words)
                box.job.warn(place, text % words)
                tops.append(jil)
