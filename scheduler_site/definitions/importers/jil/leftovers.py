"""Notes on the attributes that nothing has carried over."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from scheduler_site.definitions.importers.jil.jobs import JilJob, is_off

_BY_MEMBERS = gettext_noop("A group succeeds only if all its members do. Check that.")
_NO_KILL = gettext_noop("A failure stops no other member. Let those wait for it.")
_QUEUE = gettext_noop("To limit the load on a machine, use a pool and “priority”.")
#: What to do about each. Those that decide whether or when a job runs come first.
_DECISIVE = {
    "box_success": _BY_MEMBERS,
    "box_failure": _BY_MEMBERS,
    "box_terminator": _NO_KILL,
    "job_terminator": _NO_KILL,
    "status": gettext_noop("Leave the task inactive, or hold or pause it."),
    "watch_file_min_size": gettext_noop("Any size meets the wait. Test the size in the command."),
    "chk_files": gettext_noop("Give the task the pre-condition “free_disk_above”."),
    "continuous": gettext_noop("To run for every file, give the task a “watch”."),
}
_OTHERS = {
    "permission": gettext_noop("Give roles in the task's project."),
    "job_load": _QUEUE,
    "priority": _QUEUE,
    "min_run_alarm": gettext_noop("Check the result with a post-condition."),
    "must_start_times": gettext_noop("Give the task a “deadline” or “late_after”."),
    "auto_delete": gettext_noop("Delete the task when it is no longer needed."),
    "ulimit": gettext_noop("Call ulimit in the command."),
}
#: For auto_delete, 0 means at once.
_OFF_AT_ZERO = {*_DECISIVE, *_OTHERS, "max_exit_success", "elevated", "interactive"} - {
    "auto_delete"
}
_WITHOUT_EFFECT = ("machine", "profile", "std_out_file", "std_err_file")


def note_leftovers(jil: JilJob) -> None:
    """No note quotes a value, which may be a password."""
    for key, attributes in jil.attributes.items():
        for attribute in attributes:
            is_unset = attribute.value.lower() in ("", "inactive", "-1")
            if is_unset or (key in _OFF_AT_ZERO and is_off(attribute)):
                continue
            if key in _WITHOUT_EFFECT:
                text = _("%s has no effect on this type of job, and is left out.")
                jil.job.remark(attribute.place, text % key)
                continue
            advice = _DECISIVE.get(key) or _OTHERS.get(key)
            text = _("%s is left out.") % key[:100] + " "
            text += _(advice) if advice else _("Check its spelling, and whether the job needs it.")
            # Nobody can tell what an unknown attribute does, so it is taken to be decisive.
            (jil.job.lose if key in _OTHERS else jil.job.warn)(attribute.place, text)
