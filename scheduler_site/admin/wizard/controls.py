"""One field of the wizard: it shows a stored value, and gives back what was typed.

It validates nothing: that is left to save_task.
"""

import copy
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms
from django.forms.utils import pretty_name
from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext as _
from unfold.widgets import BASE_INPUT_CLASSES, CHECKBOX_CLASSES, SELECT_CLASSES

from scheduler_site.admin.parts.masked_lines import MaskedLines, without_stray_line_break
from scheduler_site.definitions.parsing.cleaning import initial_of

Options = list[tuple[str, Any]]


@dataclass
class Control:
    name: str
    field: forms.Field
    #: As in the stored definition; None if that leaves it out.
    stored: Any
    #: None while the page is first drawn.
    posted: QueryDict | None
    secret: bool = False
    #: For a secret: whether one is stored. The control never holds it.
    has_secret: bool = False
    #: In a copy: whether its original has a secret here.
    uncopied_secret: bool = False
    #: False if the secret is removed by removing its row, so that it needs no checkbox.
    can_be_cleared: bool = True
    #: For a picker whose options depend on other fields, such as the project.
    offer: Callable[[], Options] | None = None
    #: Another widget than the field's own.
    widget: forms.Widget | None = None
    #: False in a repeated row, where the list shows the help text once.
    has_help: bool = True

    def __str__(self) -> str:
        return render_to_string("wizard/field.html", {"control": self})

    def show_as_chips(self) -> None:
        self.widget = forms.RadioSelect(choices=self.field.widget.choices)

    @property
    def shown(self) -> Any:
        if self.secret:
            return ""
        return self.field.prepare_value(
            initial_of(self.field) if self.stored is None else self.stored
        )

    @property
    def current(self) -> Any:
        """What the page holds now. A browser posts every line break as CRLF."""
        if self.posted is None:
            return self.shown
        typed = self._widget.value_from_datadict(self.posted, MultiValueDict(), self.name)
        if isinstance(typed, str):
            text = _with_plain_line_breaks(typed)
            return without_stray_line_break(text) if self.secret else text
        return "" if typed is None else typed

    @property
    def is_untouched(self) -> bool:
        return bool(_comparable(self.current) == _comparable(self.shown))

    @property
    def has_default(self) -> bool:
        default = self.field.prepare_value(initial_of(self.field))
        return bool(_comparable(self.current) == _comparable(default))

    @property
    def value(self) -> Any:
        """The value for the definition: the stored one, unless the user edited the control."""
        if self.secret:
            cleared = self.posted and f"{self.name}-clear" in self.posted
            return self.current or ({"clear": True} if cleared else "")
        return self.stored if self.stored is not None and self.is_untouched else self.current

    @property
    def label(self) -> str:
        return str(self.field.label or pretty_name(self.name.rpartition("-")[2]))

    @property
    def first_id(self) -> str:
        return f"id_{self.name}" + ("_0" if isinstance(self._widget, forms.MultiWidget) else "")

    @property
    def layout(self) -> str:
        if isinstance(self._widget, forms.CheckboxInput):
            return "tick"
        return "chips" if isinstance(self._widget, forms.RadioSelect) else "box"

    @property
    def is_wide(self) -> bool:
        return self.layout == "chips" or isinstance(self._widget, forms.Textarea | forms.URLInput)

    @property
    def chips(self) -> list[dict[str, Any]]:
        groups = self._styled().get_context(self.name, self.current, None)["widget"]["optgroups"]
        return [option for _group, options, _index in groups for option in options]

    @property
    def html(self) -> str:
        attributes: dict[str, Any] = {"id": f"id_{self.name}"}
        if self.has_help and self.field.help_text:
            attributes["aria-describedby"] = f"help_{self.name}"
        if self.has_secret:
            attributes["placeholder"] = _("Stored. Leave blank to keep it.")
        elif self.uncopied_secret:
            attributes["placeholder"] = _("Not copied. Type it again.")
        return self._styled().render(self.name, "" if self.secret else self.current, attributes)

    @cached_property
    def _widget(self) -> forms.Widget:
        widget: forms.Widget = self.widget or self.field.widget
        if self.secret and self.widget and isinstance(widget, forms.Textarea):
            return MaskedLines()
        if self.secret and not isinstance(widget, forms.Textarea):
            return forms.PasswordInput({"autocomplete": "new-password"})
        if isinstance(widget, forms.NumberInput):
            # A number box posts nothing for text that it cannot read, and the default would apply.
            return forms.TextInput()
        if isinstance(widget, forms.SelectMultiple):
            return forms.CheckboxSelectMultiple(choices=widget.choices)
        if isinstance(widget, forms.TextInput) and re.search("[\r\n]", str(self.shown)):
            return forms.Textarea()
        return widget

    def _styled(self) -> forms.Widget:
        widget = copy.deepcopy(self._widget)
        if isinstance(widget, forms.Select | forms.RadioSelect):
            widget.choices = self._options(widget.choices)
        for part in getattr(widget, "widgets", [widget]):
            _style(part)
        return widget

    def _options(self, own: Iterable[Any]) -> Options:
        if self.offer is None:
            return list(own)
        # Keep the current choice even if it is no longer offered, so that saving refuses it instead
        # of silently changing it.
        options = self.offer()
        offered = {value for value, _label in options}
        chosen = self.current if isinstance(self.current, list) else [self.current]
        return options + [(value, value) for value in chosen if value and value not in offered]


def _style(widget: forms.Widget) -> None:
    classes = BASE_INPUT_CLASSES
    if isinstance(widget, forms.CheckboxInput):
        classes = CHECKBOX_CLASSES
    elif isinstance(widget, forms.Select):
        widget.template_name = "unfold/widgets/select.html"
        classes = SELECT_CLASSES
    elif type(widget) is forms.Textarea and widget.attrs.get("spellcheck") == "false":
        classes = [*classes, "wz-code", "wz-tall"]
    # With `maxlength`, the browser would silently truncate pasted text.
    widget.attrs.pop("maxlength", None)
    widget.attrs = {"autocomplete": "off", "autocapitalize": "off"} | widget.attrs
    widget.attrs["class"] = " ".join([*classes, widget.attrs.get("class", "")])


def _with_plain_line_breaks(text: str) -> str:
    return re.sub("\r\n?", "\n", text)


def _comparable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return sorted(map(str, value))
    if value is None or value is False:
        return ""
    return _with_plain_line_breaks(str(value))
