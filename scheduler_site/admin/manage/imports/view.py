"""Importing another scheduler's jobs, after a preview."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from scheduler_site.admin.manage import editing
from scheduler_site.admin.manage.imports.form import ImportForm
from scheduler_site.admin.manage.imports.preview import Preview
from scheduler_site.admin.manage.imports.proposal import Proposal, propose
from scheduler_site.admin.parts.pages import go_to, page
from scheduler_site.admin.parts.refusals import showing_refusals
from scheduler_site.definitions.importers.frame.imported import Fate
from tasks import access
from tasks.models import Permission

JOBS_SHOWN = 500
NOTES_SHOWN = 500
#: Of one job.
STEPS_SHOWN = 20
JOB_NOTES_SHOWN = 50


def import_jobs(request: HttpRequest) -> HttpResponse:
    projects = access.projects_where(request.user, Permission.EDIT)
    if not projects.exists():
        raise PermissionDenied(_("You may create tasks in no project."))
    form = ImportForm(editing.posted(request), request.FILES, projects)
    context: dict[str, Any] = {"title": _("Import jobs"), "form": form}
    if form.is_valid():
        with showing_refusals(form):
            proposal = propose(form, request.user)
            digest = proposal.digest(form)
            is_confirmed = request.POST.get("previewed") == digest
            proposal.apply(dry_run=not is_confirmed)
            if is_confirmed:
                text = _(
                    "Tasks imported: %d. They are inactive. Once the old scheduler no longer runs "
                    "a job, activate it on its page, with its steps."
                )
                messages.success(request, text % len(proposal.document["tasks"]))
                return go_to(request, reverse("admin:tasks"))
            context |= _preview(proposal, form) | {"digest": digest}
            context["is_outdated"] = "previewed" in request.POST
    return page(request, "manage/import.html", context)


def _preview(proposal: Proposal, form: ImportForm) -> dict[str, Any]:
    preview = Preview(proposal.document, form.cleaned_data["project"])
    badges = {
        Fate.NOT_AT_ALL: (_("Not imported"), "bad", "block"),
        Fate.IN_PART: (_("In part"), "warn", "warning"),
        Fate.WHOLE: (_("Whole"), "good", "check"),
        None: None,
    }
    jobs = proposal.jobs
    if len(jobs) > JOBS_SHOWN:
        # Those that need a look must not be among those that are cut off.
        jobs = sorted(jobs, key=lambda job: list(badges).index(job.fate))[:JOBS_SHOWN]
    return {
        "count": len(proposal.document["tasks"]),
        "closing_line": proposal.closing_line,
        "jobs": [
            {
                "name": job.name,
                "badge": badges[job.fate],
                "task": preview.row(job.tasks[0]) if job.tasks else None,
                "steps": [preview.row(task) for task in job.tasks[1 : STEPS_SHOWN + 1]],
                "step_count": max(0, len(job.tasks) - 1),
                "notes": job.notes[:JOB_NOTES_SHOWN],
                "notes_left_out": len(job.notes[JOB_NOTES_SHOWN:]),
            }
            for job in jobs
        ],
        "jobs_left_out": len(proposal.jobs) - len(jobs),
        "notes": proposal.notes[:NOTES_SHOWN],
        "notes_left_out": len(proposal.notes[NOTES_SHOWN:]),
    }
