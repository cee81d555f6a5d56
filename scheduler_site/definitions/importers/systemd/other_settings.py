"""A note for each setting that nothing has carried over."""

import re
from collections.abc import Callable

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from scheduler_site.definitions.importers.frame.imported import Job
from scheduler_site.definitions.importers.frame.sources import Place
from scheduler_site.definitions.importers.systemd.translation import Translation, about
from scheduler_site.definitions.importers.systemd.unit_files import Setting

_Kind = Callable[[Job, Place, str], None]
_ORDERING = r"(After|Before|Wants|Requires|Requisite|BindsTo|PartOf|Conflicts)"
#: The first pattern that matches the start of `Key=value` counts.
_NOTES: list[tuple[str, _Kind, str]] = [
    (
        r"WantedBy=timers\.target$",
        Job.remark,
        gettext_noop("Disable the timer, and then activate the task."),
    ),
    (
        r"(WantedBy|RequiredBy|UpheldBy|Also|Alias|DefaultInstance)=",
        Job.remark,
        gettext_noop("This goes with enabling the unit. Disable it, and then activate the task."),
    ),
    (
        rf"{_ORDERING}=(\s*+(network|local-fs|remote-fs|time-|nss-|multi-user|basic|sysinit"
        r"|shutdown|initrd)[\w-]*+\.target)++$|DefaultDependencies=",
        Job.remark,
        gettext_noop("This orders a boot. If a worker starts too early, set start_delay."),
    ),
    (
        rf"{_ORDERING}=|(Requires|Wants)MountsFor=",
        Job.warn,
        gettext_noop(
            "The task neither starts nor awaits other units. Between tasks, use waits_for or "
            "locks; for a mount, a pre-condition."
        ),
    ),
    (
        r"On(Failure|Success)=",
        Job.lose,
        gettext_noop("That unit is not started. Add a report or a dependency."),
    ),
    (
        r"(Group|SupplementaryGroups)=",
        Job.warn,
        gettext_noop("It runs with the groups of the task's user. Check that they suffice."),
    ),
    (
        r"Root(Directory|Image)=|Bind(ReadOnly)?Paths=|NetworkNamespacePath=",
        Job.warn,
        gettext_noop("It now sees the host's own files and network. Wrap it in systemd-run."),
    ),
    (
        r"Restart=no$|StandardInput=null$|Syslog(Identifier|Facility|Level)=|X-",
        Job.remark,
        gettext_noop("Not needed: it changes nothing for a task."),
    ),
    (
        r"Restart\w*=|StartLimit",
        Job.lose,
        gettext_noop("It is not restarted. Set retries and retry_delay."),
    ),
    (
        r"(Load|Set|Import)Credential",
        Job.lose,
        gettext_noop("Not carried over. Give the task a secret parameter."),
    ),
    (
        r"(Runtime|State|Cache|Logs|Configuration)Directory=",
        Job.lose,
        gettext_noop("Nothing creates the folder. Make it in the command."),
    ),
    (
        r"Nice=|IOScheduling|CPUScheduling|Limit[A-Z]+=",
        Job.lose,
        gettext_noop("Not carried over. Put nice, ionice, chrt or ulimit into the command."),
    ),
    (
        r"Kill(Mode|Signal)=|SendSIG|Timeout\w*Sec=",
        Job.lose,
        gettext_noop("Dueline ends commands in its own way. Check the task's timeout."),
    ),
]
_COMPILED = [(re.compile(pattern), kind, text) for pattern, kind, text in _NOTES]


def note_other_settings(translation: Translation) -> None:
    job, unit = translation.job, translation.unit
    if setting := unit.is_on("Service", "RemainAfterExit"):
        text = _(
            "systemd did not start it again until it was stopped. The task runs at each due time, "
            "without ExecStop: check that it may."
        )
        job.warn(setting.place, about(setting, text))
    for setting in unit.unread():
        kind, text = _note_for(setting)
        kind(job, setting.place, text)
    if used := sorted(translation.specifiers.of_the_user):
        text = _("%s now stands for the task's user, and not for systemd's. Check the command.")
        job.lose(unit.place, text % ", ".join(used))


def _note_for(setting: Setting) -> tuple[_Kind, str]:
    if not setting.key:
        return Job.lose, _("As by systemd, a line without “=” is ignored. Check it.")
    if setting.section not in ("Unit", "Timer", "Service", "Install"):
        text = _("As by systemd, it is ignored outside its section. Check the heading above it.")
        return Job.lose, about(setting, text)
    line = f"{setting.key}={setting.value}"
    for pattern, kind, text in _COMPILED:
        if pattern.match(line):
            return kind, about(setting, _(text))
    if setting.section == "Timer":
        return Job.warn, about(setting, _("Not carried over. Check its spelling and its section."))
    text = _("Not carried over. If the job needs it, wrap the command in systemd-run --wait -p.")
    return Job.lose, about(setting, text)
