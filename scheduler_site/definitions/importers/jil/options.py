"""A job's description, retries, time limits and mail."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from scheduler_site.definitions.importers.frame.imported import Imported
from scheduler_site.definitions.importers.frame.names import acceptable
from scheduler_site.definitions.importers.jil.jobs import JilJob, is_off, words_of
from scheduler_site.definitions.importers.jil.statements import Attribute
from scheduler_site.definitions.importers.jil.timing import time_of_day
from scheduler_site.definitions.parsing.fields import MAX_SECONDS
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.task.task_forms import MAX_RETRIES

_MOST_MINUTES = MAX_SECONDS // 60
_FAILURES = ["error", "timeout", "lost"]
_EVENTS_BY_KEY = {
    "notification_emailaddress_on_failure": _FAILURES,
    "notification_emailaddress_on_success": ["ok", "warning"],
    "notification_emailaddress_on_terminated": ["timeout", "stopped"],
    "notification_emailaddress_on_alarm": [*_FAILURES, "late"],
}


def add_options(jil: JilJob, imported: Imported) -> None:
    """Call it once the job has its waits."""
    task = jil.job.task
    task["description"] = "\n".join(each.value for each in jil.take_all("description"))
    tags = [each for key in ("application", "group") for each in jil.take_all(key)]
    task["tags"] = list(dict.fromkeys(acceptable(each.value) for each in tags))
    _add_limits(jil)
    _add_lateness(jil)
    _add_reports(jil, imported)
    for key in ("alarm_if_fail", "alarm_if_terminated"):
        attribute, is_on = jil.switch(key)
        if attribute and not is_on:
            text = _("Despite %s, a failure needs attention. Acknowledge it, or let it warn.")
            jil.job.remark(attribute.place, text % f"{key}: {attribute.value}")


def _add_limits(jil: JilJob) -> None:
    job, task = jil.job, jil.job.task
    limit, retries = jil.number("term_run_time", _MOST_MINUTES), jil.number("n_retrys", MAX_RETRIES)
    if limit and any(map(_is_for_a_file, task.get("waits_for", ()))):
        task["wait_until"] = f"{limit[1]}m"
        _note_other_start(jil, limit[0])
    elif limit:
        task["timeout"] = f"{limit[1]}m"
    elif not jil.is_box:
        task["timeout"] = "none"
    if retries:
        task["retries"] = retries[1]
    if retries and limit and "timeout" in task:
        text = _("It is retried after its term_run_time too, unlike in AutoSys. Check that.")
        job.lose(retries[0].place, text)
    if not jil.is_box and (usual := jil.number("avg_runtime", _MOST_MINUTES)):
        task["expected"] = f"{usual[1]}m"


def _add_lateness(jil: JilJob) -> None:
    task = jil.job.task
    if alarm := jil.number("max_run_alarm", _MOST_MINUTES):
        task["late_after"] = f"{alarm[1]}m"
        _note_other_start(jil, alarm[0])
    if not (must := jil.take("must_complete_times")):
        return
    words = set(words_of(must))
    word = words.pop() if len(words) == 1 else ""
    if time_of_day(word):
        task["deadline"] = time_of_day(word)
    elif re.fullmatch(r"\+0*[1-9][0-9]{0,3}", word) and not alarm:
        task["late_after"] = f"{int(word)}m"
    else:
        text = _("must_complete_times is left out: a task has one “deadline” and one “late_after”.")
        jil.job.lose(must.place, text)


def _note_other_start(jil: JilJob, attribute: Attribute) -> None:
    """The limit counts from the due time, which is the job's start unless it waits for a task."""
    waits = (wait for each in jil.with_its_boxes for wait in each.job.task.get("waits_for", ()))
    if not all(map(_is_for_a_file, waits)):
        text = _("Its %s counts from when it is due, not from its start. Add the time it waits.")
        jil.job.lose(attribute.place, text % attribute.key)


def _is_for_a_file(wait: object) -> bool:
    return isinstance(wait, dict) and "file" in wait


def _add_reports(jil: JilJob, imported: Imported) -> None:
    job, sends = jil.job, jil.take("send_notification")
    general = [*_FAILURES, *(["late"] if job.task.keys() & {"late_after", "deadline"} else ())]
    if sends and sends.value.lower() in ("1", "y", "yes"):
        general += ["ok", "warning", "stopped"]
    message, reports = jil.take("notification_msg"), []
    for key, events in {"notification_emailaddress": general, **_EVENTS_BY_KEY}.items():
        given = jil.take_all(key)
        if given and sends and is_off(sends):
            job.remark(given[0].place, _("send_notification is off, so %s gets no mail.") % key)
        elif given and imported.can_mail(job, given[0].place):
            addresses = [address for each in given for address in _addresses(jil, each)]
            report = {"type": "email", "when": events, "server": imported.mail_server}
            reports += [report | {"to": list(dict.fromkeys(addresses))}] if addresses else []
    if message and reports and "$" not in message.value:
        reports = [report | {"message": message.value} for report in reports]
    elif message:
        job.lose(message.place, _("notification_msg is left out. Make it a report's “message”."))
    if sends and not is_off(sends) and not reports:
        job.lose(sends.place, _("send_notification makes no report. Give the task one."))
    job.task["reports"] = reports


def _addresses(jil: JilJob, attribute: Attribute) -> list[str]:
    addresses = []
    for word in words_of(attribute):
        try:
            validate_email(word)
        except ValidationError:
            text = _("%s is no email address, and gets no mail. Correct it in the report.")
            jil.job.lose(attribute.place, text % quoted(word))
        else:
            addresses.append(word)
    return addresses
