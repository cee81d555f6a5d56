"""The dialog of every operator action: it says what will follow, takes a note, and acts."""

from collections.abc import Callable
from copy import copy
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from scheduler_site.admin.parts.execution_links import with_links
from scheduler_site.admin.parts.pages import dialog, go_to, is_partial, way_back
from scheduler_site.admin.parts.refusals import showing_refusals
from scheduler_site.operations import Receipt
from scheduler_site.operations.acting import MAX_NOTE_LENGTH


def note_field() -> forms.CharField:
    return forms.CharField(
        label=_("Note"),
        required=False,
        max_length=MAX_NOTE_LENGTH,
        widget=forms.Textarea({"rows": 2}),
        help_text=_("Why, for the timeline and the audit log."),
    )


def seen_at_field() -> forms.DateTimeField:
    """When a dialog that launches was opened. What has happened since, its user has not seen."""
    return forms.DateTimeField(
        required=False, widget=forms.HiddenInput, initial=lambda: timezone.now().isoformat()
    )


class ActionForm(forms.Form):
    """An action adds its own fields. On opening, the URL's query fills those of the same name."""

    note = note_field()

    def __init__(self, request: HttpRequest) -> None:
        data = request.POST if request.method == "POST" else None
        super().__init__(data, initial=request.GET.dict())


Form = TypeVar("Form", bound=forms.Form)


def action_dialog(
    request: HttpRequest,
    form: Form,
    act: Callable[[Form, bool], Receipt],
    *,
    title: str | Promise,
    submit: str | Promise,
    intro: str | Promise = "",
    template: str = "action",
    answer: Callable[[HttpRequest, Receipt], HttpResponse] | None = None,
    **context: Any,
) -> HttpResponse:
    """`act(form, dry_run)` calls the operation with the `cleaned_data` of the form it is given.

    A `template` of one's own extends `screens/dialogs/action.html`. `answer` replaces `outcome`.
    """
    context |= {"title": title, "submit": submit, "intro": intro, "form": form}
    if "preview" in request.POST:
        return render(request, "screens/parts/effect.html", _preview(form, act))
    if form.is_valid():
        with showing_refusals(form):
            return (answer or outcome)(request, act(form, False))
    # After a refusal, the form's own errors say what a preview would.
    return dialog(request, template, context | ({} if form.is_bound else _preview(form, act)))


def outcome(request: HttpRequest, receipt: Receipt, undo: str = "") -> HttpResponse:
    """Tell what was done, on the page where the button was pressed. `undo` is a URL to post to."""
    return tell(request, str(receipt), "info" if receipt.is_repeat else "good", undo)


def tell(request: HttpRequest, text: str, tone: str, undo: str = "") -> HttpResponse:
    """The event `acted` closes the dialog, and refreshes the page's live regions."""
    if not is_partial(request):
        levels = {"good": messages.SUCCESS, "bad": messages.ERROR}
        messages.add_message(request, levels.get(tone, messages.INFO), text)
        return go_to(request, way_back(request))
    context = {"text": with_links(request.user, [text])[0], "tone": tone, "undo": undo}
    response = render(request, "screens/parts/outcome.html", context)
    response.headers["HX-Retarget"], response.headers["HX-Reswap"] = "#outcome", "innerHTML"
    response.headers["HX-Trigger"] = "acted"
    return response


def undo_address(task_id: int, batch: int) -> str:
    """Where to post, to undo the acknowledgement with this number."""
    return f"{reverse('admin:unacknowledge', args=[task_id])}?batch={batch}"


def _preview(form: Form, act: Callable[[Form, bool], Receipt]) -> dict[str, Any]:
    """A dry run with what the form holds now. It needs no note yet."""
    trial = copy(form)
    shown = {name: form[name].initial for name in form.fields}
    data = form.data if form.is_bound else {k: v for k, v in shown.items() if v is not None}
    fields = {name: copy(field) for name, field in form.fields.items()}
    fields["note"].required = False
    vars(trial).update(
        data=data, is_bound=True, fields=fields, _errors=None, _bound_fields_cache={}
    )
    if trial.is_valid():
        with showing_refusals(trial):
            return {"receipt": act(trial, True)}
    return {"refusals": trial.non_field_errors()}
