"""A job's notifications, as reports."""

import re
from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.importers.rundeck.context import variable_of
from scheduler_site.definitions.importers.rundeck.entries import Entry
from scheduler_site.definitions.parsing.shapes import Definition, quoted

_EVENTS = {"onsuccess": ["ok"], "onfailure": ["error", "timeout", "lost"]}
_LOG_KEYS = ("attachLog", "attachLogInFile", "attachLogInline")
_PLACEHOLDERS = {
    "job.name": "taskName",
    "execution.id": "executionId",
    "execution.status": "status",
    "notification.eventStatus": "status",
}
_PLACEHOLDER = re.compile(r"\$\{([^}$]*+)\}")


def read_reports(
    notifications: Entry, options: Collection[str], job: Job, imported: Imported
) -> list[Definition]:
    reports = []
    for trigger in notifications.names:
        if trigger not in _EVENTS:
            job.lose(
                notifications.whole(trigger).place,
                _("No report is sent %s. The nearest are late_after and from_failure.")
                % quoted(trigger),
            )
            continue
        for entry in notifications[trigger].items():
            _note_others(entry, job)
            for mail in entry["email"].items() or [entry]:
                addresses = _addresses(mail["recipients"], job)
                if not addresses or not imported.can_mail(job, mail.place):
                    mail.accept("subject", *_LOG_KEYS)
                else:
                    report = {"type": "email", "when": _EVENTS[trigger], "to": addresses}
                    report["server"] = imported.mail_server
                    reports.append(report | _title(mail["subject"], options, job))
                    _note_log(mail, job)
    return reports


def _note_others(entry: Entry, job: Job) -> None:
    """Their URLs and settings are not repeated, since they often hold a token."""
    if hook := entry.whole("urls") or entry.whole("webhook"):
        entry.accept("format", "httpMethod")
        job.lose(
            hook.place, _("The webhook is left out, since its body differs. Add a notify report.")
        )
    for plugin in entry.whole("plugin").items():
        job.lose(
            plugin.place,
            _("The notification plug-in %s is left out. Add a notify report.")
            % quoted(plugin["type"].text),
        )


def _note_log(mail: Entry, job: Job) -> None:
    mail.accept(*_LOG_KEYS)
    if mail["attachLog"].is_true():
        job.lose(
            mail["attachLog"].place,
            _("The log is not attached. Follow the mail's link to read all of it."),
        )


def _addresses(recipients: Entry, job: Job) -> list[str]:
    addresses = []
    for address in dict.fromkeys(re.findall(r"[^\s,;]+", recipients.text)):
        try:
            # A `${option.team}@example.com` is a valid address as it stands.
            validate_email("" if "${" in address else address)
        except ValidationError:
            job.lose(
                recipients.place,
                _("%s is no fixed address, so it gets no report. Add one that is.")
                % quoted(address),
            )
        else:
            addresses.append(address)
    return addresses


def _title(subject: Entry, options: Collection[str], job: Job) -> Definition:
    names = {
        path: _PLACEHOLDERS.get(path) or variable_of(path)
        for path in _PLACEHOLDER.findall(subject.text)
    }
    if unknown := [it for it in names if it not in _PLACEHOLDERS and names[it] not in options]:
        job.lose(
            subject.place,
            _("The subject is left out, since %s has no counterpart. Give the report a title.")
            % quoted(f"${{{unknown[0]}}}"),
        )
        return {}
    title = _PLACEHOLDER.sub(lambda found: f"${{{names[found[1]]}}}", subject.text)
    return {"title": title} if title else {}
