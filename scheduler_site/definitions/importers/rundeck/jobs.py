"""The jobs of one import, which may refer to each other across its files."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _

from scheduler_site.definitions.document import MAX_TASKS
from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.frame.names import acceptable
from scheduler_site.definitions.importers.frame.unusable import Unusable
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.importers.rundeck.nodes import read_nodes
from scheduler_site.definitions.importers.rundeck.notifications import read_reports
from scheduler_site.definitions.importers.rundeck.options import read_options
from scheduler_site.definitions.importers.rundeck.step_tasks import StepTasks, Target
from scheduler_site.definitions.importers.rundeck.timing import read_schedule
from scheduler_site.definitions.importers.rundeck.workflow import task_keys
from scheduler_site.definitions.parsing import files
from scheduler_site.definitions.parsing.shapes import Definition, listed, quoted
from tasks.models.dependency import MAX_DEPTH, MAX_EXECUTIONS_PER_LAUNCH

#: These only shape Rundeck's own pages and logs.
_FOR_DISPLAY = (
    "defaultTab",
    "nodeFilterEditable",
    "loglevel",
    "excludeFilterUncheck",
    "user",
    "sortValues",
    "hidden",
    "notifyAvgDurationThreshold",
)
#: If one of these is not read, the job's times or nodes may differ.
_DECISIVE = ("schedules", "orchestrator", "plugins", "pluginConfig", "runnerSelector")
#: A job is at least one level of a workflow, and a step that refers to it mostly another.
_DEEPEST = MAX_DEPTH // 2


@dataclass(eq=False)
class _Found:
    entry: Entry
    job: Job
    is_begun: bool = False
    target: Target | None = None


class Jobs:
    def __init__(self, entries: list[Entry], imported: Imported) -> None:
        self.imported = imported
        self._all: list[_Found] = []
        self._by_key: dict[tuple[str, ...], list[_Found]] = defaultdict(list)
        self._depth = 0
        #: By a task's name, how deep its workflow is and how many executions it makes.
        self._extents: dict[str, tuple[int, int]] = {}
        self._size = Counter[str]()
        self._for_display: dict[str, Entry] = {}
        names = Counter(_path_of(entry)[1] for entry in entries)
        for entry in entries:
            group, name = _path_of(entry)
            title = "/".join(filter(None, [group, name]))
            job = imported.add_job(
                title or "unnamed", entry.place, name if names[name] == 1 else ""
            )
            self._all.append(found := _Found(entry, job))
            self._by_key[group, name].append(found)
            if uuid := _plain(entry, "uuid") or _plain(entry, "id"):
                self._by_key[(uuid,)].append(found)

    def read(self) -> None:
        for found in self._all:
            self._read(found)
        if self._for_display:
            self.imported.note(
                next(iter(self._for_display.values())).place,
                _("These only shape Rundeck's pages and logs, and need nothing: %s.")
                % listed(sorted(self._for_display)),
            )
        tasks = ((each.job.place, each.job.task) for each in self._all)
        if place := next(
            (at for at, it in tasks if "schedules" in it and "time_zone" not in it), None
        ):
            self.imported.note(
                place,
                _("Jobs without a timeZone run in %s. If Rundeck had another, set time_zone.")
                % settings.TIME_ZONE,
            )
        if place := next((each.job.place for each in self._all if _is_local(each.job)), None):
            self.imported.note(
                place,
                _(
                    "Steps without a node ran on Rundeck's server, and now run on the worker's "
                    "host, as its user. If they need Rundeck's files, set server and directory."
                ),
            )

    def target_of(self, reference: Entry) -> Target | str:
        path, uuid = _path_of(reference), reference["uuid"].text
        reference.accept("name", "group")
        by_name = reference["useName"].is_true() or not uuid
        matches = self._by_key.get(path if by_name else (uuid,), [])
        if not matches and not by_name:
            # An export may be made without its jobs' ids.
            matches = [it for it in self._by_key.get(path, []) if not _plain(it.entry, "uuid")]
        project = reference["project"].text
        matches = [
            it for it in matches if not project or _plain(it.entry, "project") in ("", project)
        ]
        title = quoted("/".join(filter(None, path)) or uuid)
        if len(matches) != 1:
            text = (
                _("The job %s is in these files twice.")
                if matches
                else _("The job %s is not in these files.")
            )
            return text % title
        found = matches[0]
        if project and by_name and not _plain(found.entry, "project"):
            self.imported.note(
                reference.place,
                _("The job %(job)s of these files is taken for that of %(project)s. Check it.")
                % {"job": title, "project": quoted(project)},
            )
        if not found.is_begun and self._depth >= _DEEPEST:
            return _("The job %s is too many references deep.") % title
        self._read(found)
        if found.job.is_left_out:
            return _("The job %s is not imported.") % title
        if not found.target:
            return _("The job %s leads back to this one.") % title
        if "schedules" in found.job.task and found.target.task == found.job.name:
            found.target = self._without_schedule(found.job, found.target)
        return found.target

    def count(self, task: Definition, entry: Entry) -> None:
        parameters = task["parameters"]
        self._size["tasks"] += 1
        self._size["parameters"] += len(parameters)
        self._size["characters"] += len(
            task.get("command") or task.get("script", {}).get("text", "")
        )
        if (
            self._size["tasks"] > MAX_TASKS
            # A parameter is at least five values.
            or self._size["parameters"] * 5 > files.MAX_VALUES
            or self._size["characters"] > files.MAX_BYTES
        ):
            raise entry.place.refusal(
                _("By here, the steps are more than a definition file may hold. Import in parts.")
            )

    def _read(self, found: _Found) -> None:
        if found.is_begun:
            return
        found.is_begun = True
        self._depth += 1
        try:
            found.target = self._fill(found.job, found.entry)
            self._note_unread(found.job, found.entry)
            self._measure(found.job)
        except Unusable as error:
            found.job.notes.clear()
            found.job.leave_out(error.place, error.text)
        self._depth -= 1

    def _fill(self, job: Job, entry: Entry) -> Target:
        if not entry["name"].text:
            raise Unusable(entry.place, _("It has no name. Give it one, and import again."))
        options = read_options(entry["options"], job)
        filters = entry["nodefilters"]
        are_selected = entry["nodesSelectedByDefault"].is_true(default=True)
        nodes = read_nodes(filters, filters["dispatch"], job, self.imported, are_selected)
        keys = task_keys(StepTasks(self, job, entry, options, nodes), (), job.name)
        schedule = read_schedule(entry, options, job)
        reports = read_reports(entry["notification"], options, job, self.imported)
        group = entry["group"].text.strip("/")
        origin = " ".join(
            filter(None, [entry["project"].text, job.title, entry["uuid"].text or entry["id"].text])
        )
        entry.accept("id")
        description = [entry["description"].text, keys.pop("description", "")]
        description.append(_("From Rundeck: %s") % origin)
        job.task = {
            "description": "\n".join(filter(None, description)),
            **schedule,
            **keys,
            **self._overlap(entry, job),
            "reports": reports,
        }
        for task in (job.task, *job.steps) if group else ():
            task["tags"] = [acceptable(group)]
        if not (is_enabled := entry["executionEnabled"].is_true(default=True)):
            job.warn(
                entry["executionEnabled"].place,
                _("It was disabled in Rundeck. Leave it inactive unless it should run again."),
            )
        return Target(entry, job.name, options, reports, "retries" in keys, is_enabled)

    def _measure(self, job: Job) -> None:
        """A task is added after its members, so theirs are known."""
        for task in (*job.steps, {"name": job.name, **job.task}):
            below = [self._extents[name] for name in task.get("group", {}).get("members", ())]
            depth = 1 + max((each for each, _size in below), default=0)
            size = 1 + sum(each for _depth, each in below)
            self._extents[task["name"]] = depth, size
        # One more of each is kept for the task that would hold its schedule.
        if depth >= MAX_DEPTH or size >= MAX_EXECUTIONS_PER_LAUNCH:
            raise Unusable(
                job.place, _("With the jobs that it refers to, it is too large. Split it.")
            )

    def _overlap(self, entry: Entry, job: Job) -> Definition:
        most = entry["maxMultipleExecutions"]
        if not entry["multipleExecutions"].is_true():
            return {}
        if most and most.text != "0":
            job.lose(
                most.place,
                _("Any number may run at once, not only %s. Give it a pool of that size.")
                % quoted(most.text),
            )
        return {"overlap": "allow"}

    def _without_schedule(self, job: Job, target: Target) -> Target:
        """Move the job's work to a task of its own, since a step can have no schedule."""
        name = self.imported.names.take(f"{job.name[:180]} (work)")
        own = {key: job.task.pop(key) for key in ("description", "schedules") if key in job.task}
        shared = {key: job.task[key] for key in ("time_zone", "tags", "overlap") if key in job.task}
        self._extents[name] = self._extents[job.name]
        job.steps.insert(0, {"name": name, **job.task})
        job.task = own | shared | {"group": {"mode": "sequential", "members": [name]}}
        job.task["parameters"] = list(target.options.values())
        job.remark(
            job.place,
            _("Its work is the task %s, which other jobs have as a step. Edit that one.")
            % quoted(name),
        )
        return target._replace(task=name)

    def _note_unread(self, job: Job, entry: Entry) -> None:
        if limit := entry["loglimit"]:
            job.lose(
                limit.place,
                _("Long output is cut in the middle, and never stops the job. Rely on a timeout."),
            )
        entry.accept("loglimitAction", "loglimitStatus")
        for unread in entry.unread():
            if unread.key in _FOR_DISPLAY:
                self._for_display.setdefault(unread.key, unread)
            elif not _is_idle(unread.value):
                (job.warn if unread.key in _DECISIVE else job.lose)(
                    unread.place,
                    _("%s is left out, as it has no counterpart. Check whether the job needs it.")
                    % quoted(unread.key),
                )


def _is_local(job: Job) -> bool:
    return not job.is_left_out and any(
        not (task.get("server") or task.keys() & {"group", "for_each"})
        for task in (job.task, *job.steps)
    )


def _is_idle(value: object) -> bool:
    """Rundeck writes switches that are off, and kinds of plug-in of which a job has none."""
    if isinstance(value, dict):
        return all(not each for each in value.values())
    return value == "false"


def _plain(entry: Entry, key: str) -> str:
    """The key's text, or none. What is wrong with it is found when the job is read."""
    value = entry.value.get(key) if entry.is_mapping else None
    return value.strip() if isinstance(value, str) else ""


def _path_of(entry: Entry) -> tuple[str, str]:
    return _plain(entry, "group").strip("/"), _plain(entry, "name")
