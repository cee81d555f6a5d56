"""What the pages that change something have in common: a form, a question, a deletion."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from scheduler_site import operations
from scheduler_site.admin.manage.lists import names, ticked
from scheduler_site.admin.pages import go_to, is_partial, page
from tasks.errors import Refused

Row = TypeVar("Row", bound=Model)


class TickedField(forms.ModelMultipleChoiceField):  # type: ignore[type-arg]
    """Any number of rows, each with a tick box."""

    widget = forms.CheckboxSelectMultiple

    def __init__(self, rows: QuerySet[Any], label: Any, help_text: Any = "") -> None:
        super().__init__(rows, label=label, help_text=help_text, required=False)

    def clean(self, value: Any) -> Any:
        # The database cannot even be asked for such an id.
        if any(len(str(each)) > 18 for each in value or ()):
            raise ValidationError(_("Choose from the list."))
        return super().clean(value)


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def stored_or_new(model: type[Row], pk: int | None) -> Row:
    return model() if pk is None else get_object_or_404(model, pk=pk)


def succeeds(form: forms.BaseForm, act: Callable[[], object]) -> bool:
    """Acts if the form is valid. A refusal becomes an error of the form."""
    if not form.is_valid():
        return False
    try:
        act()
    except Refused as refusal:
        form.add_error(None, str(refusal))
    except ValidationError as error:
        for name, texts in getattr(error, "message_dict", {"": error.messages}).items():
            form.add_error(name if name in form.fields else None, texts)
    except IntegrityError:
        form.add_error(None, _("Someone else changed this at the same moment. Nothing was saved."))
    return not form.errors


def saved(request: HttpRequest, row: object, view: str, *arguments: int) -> HttpResponse:
    messages.success(request, _("Saved: %s.") % row)
    return go_to(request, reverse(view, args=arguments))


def form_page(
    request: HttpRequest,
    form: forms.BaseForm,
    title: str,
    within: tuple[str, str],
    template: str = "manage/form.html",
    **context: Any,
) -> HttpResponse:
    """`within` is the label and the view of the list that it belongs to."""
    back = reverse(within[1])
    frame = {"form": form, "title": title, "crumbs": [(within[0], back)], "back": back}
    return page(request, template, frame | context)


def ask(request: HttpRequest, template: str, back: str, **context: Any) -> HttpResponse:
    """A dialog, or a page of its own when its address is opened."""
    context["next"] = back
    if is_partial(request):
        return render(request, template, context | {"modal": True})
    return page(request, "screens/dialog.html", context | {"dialog": template})


def deletion(
    request: HttpRequest,
    among: QuerySet[Row],
    list_view: str,
    delete: Callable[[list[Row]], object],
    consequence: Callable[[Row], str] = lambda row: "",
) -> HttpResponse:
    """A GET says what would follow, and a POST deletes all of the ticked rows or none."""
    try:
        rows = ticked(request, among)
        if request.method != "POST":
            warnings = [text for row in rows if (text := consequence(row))]
            context = {"title": _("Delete %s?") % names(rows), "rows": rows, "warnings": warnings}
            return ask(request, "manage/delete.html", reverse(list_view), **context)
        done = _("Deleted: %s.") % names(rows)
        delete(rows)
        messages.success(request, done)
    except Refused as refusal:
        messages.error(request, str(refusal))
    return go_to(request, reverse(list_view))


def entry_deletion(
    request: HttpRequest, model: type[Model], list_view: str, warning: str
) -> HttpResponse:
    """For what tasks name in their text, so that nothing keeps it from going."""
    among = model._default_manager.all()

    def delete(rows: list[Model]) -> None:
        with operations.editing(request.user, *rows):
            among.filter(pk__in=[row.pk for row in rows]).delete()

    return deletion(request, among, list_view, delete, lambda row: warning % row)


def show_by_type(form: forms.BaseForm, fields_by_type: dict[str, Any]) -> None:
    """manage.js hides the fields that the chosen type does not have."""
    for name, field in form.fields.items():
        if types := [kind for kind, own in fields_by_type.items() if name in own]:
            field.widget.attrs["data-types"] = " ".join(types)


def explain(form: forms.BaseForm, **help_texts: str) -> None:
    for name, text in help_texts.items():
        form.fields[name].help_text = text


def shorten(form: forms.BaseForm, textareas: Iterable[str]) -> None:
    for name in textareas:
        form.fields[name].widget.attrs["rows"] = 2
