"""A detail is a list of sentences. Each sentence is a code, and the values for its wording."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

#: Between the names of a path. No task's name holds a slash.
PATH_SEPARATOR = " / "

#: Text that names no other task, such as a job's own error. Its value is `text`.
_TEXT = "text"
#: Text that quotes a setting of the task `task`. `without` is the same text with that left out.
_QUOTE = "quote"
#: Names, as its `subject`, the task that the next sentence is about.
HEADING = "subject"
#: How a job's message quotes a value. It is greedy, since the value may hold these marks too.
QUOTED_VALUE = re.compile("“.*”|“.*", re.DOTALL)

_TEMPLATES: dict[str, str] = {}
_IF_HIDDEN: dict[str, str] = {}


class TaskRef(NamedTuple):
    """A task, with the name that it had when the sentence was made."""

    #: None in text that version 0.1.0 stored, which gives only names.
    id: int | None
    name: str


@dataclass(frozen=True)
class Hidden:
    """What one reader must not be told."""

    tasks: frozenset[TaskRef] = frozenset()
    #: The ids of the tasks whose settings the reader may not view.
    settings_of: frozenset[int] = frozenset()
    #: The outputs that the reader may not view, each as TASK.OUTPUT.
    outputs: frozenset[str] = frozenset()

    def name_of(self, task: TaskRef) -> str:
        return _("(hidden)") if task in self.tasks else task.name

    def path(self, tasks: Iterable[TaskRef]) -> str:
        return PATH_SEPARATOR.join(map(self.name_of, tasks))


NOTHING_HIDDEN = Hidden()


class Sentence(NamedTuple):
    code: str
    #: Stored as JSON. A sentence may name other tasks only in the values `path`, `subject` and
    #: `chain`, each a list of TaskRef. A chain leaves hidden tasks out, and does not count them.
    #: `from_outputs` lists the outputs that may have given the value which its text quotes, or the
    #: item at the end of its path.
    values: Mapping[str, Any]

    @property
    def path(self) -> list[TaskRef]:
        return [TaskRef(*task) for task in self.values.get("path", ())]

    @property
    def subject(self) -> list[TaskRef]:
        return [TaskRef(*task) for task in self.values.get("subject", ())]

    @property
    def chain(self) -> list[TaskRef]:
        return [TaskRef(*task) for task in self.values.get("chain", ())]

    @property
    def is_known(self) -> bool:
        """False for a code that only a later version, or a gate that was removed, can word."""
        return self.code in (_TEXT, _QUOTE) or self.code in _TEMPLATES

    @property
    def from_outputs(self) -> Sequence[str]:
        return self.values.get("from_outputs", ())  # type: ignore[no-any-return]

    def worded_path(self, hidden: Hidden) -> str:
        names = list(map(hidden.name_of, self.path))
        if not hidden.outputs.isdisjoint(self.from_outputs):
            names[-1] = _("(hidden)")
        return PATH_SEPARATOR.join(names)

    def worded(self, hidden: Hidden = NOTHING_HIDDEN) -> str:
        if self.code in (_TEXT, _QUOTE):
            is_without = self.code == _QUOTE and self.values["task"] in hidden.settings_of
            text = str(self.values["without" if is_without else "text"])
            if hidden.outputs.isdisjoint(self.from_outputs):
                return text
            return QUOTED_VALUE.sub(_("(hidden)"), text)
        if not self.is_known:
            return f"({self.code})"
        if self.code in _IF_HIDDEN and not hidden.tasks.isdisjoint(self.subject):
            return _(_IF_HIDDEN[self.code])
        names = {
            "path": self.worded_path(hidden),
            "subject": hidden.path(self.subject),
            "chain": " → ".join(task.name for task in self.chain if task not in hidden.tasks),
        }
        return _(_TEMPLATES[self.code]).format_map({**self.values, **names})


@dataclass(frozen=True)
class Detail:
    sentences: tuple[Sentence, ...] = ()

    @classmethod
    def of(cls, *parts: Detail | str) -> Detail:
        """The parts, one after another. A string must name no other task."""
        sentences: list[Sentence] = []
        for part in parts:
            if isinstance(part, Detail):
                sentences += part.sentences
            elif part:
                sentences.append(Sentence(_TEXT, {"text": part}))
        return cls(tuple(sentences))

    @classmethod
    def quoting(
        cls, task_id: int, text: str, without_settings: str | None, from_outputs: Sequence[str] = ()
    ) -> Detail:
        """A job's own message. `without_settings` is None if the text quotes no setting."""
        if without_settings is None and not from_outputs:
            return cls.of(text)
        without = text if without_settings is None else without_settings
        values: dict[str, Any] = {"task": task_id, "text": text, "without": without}
        if from_outputs:
            values["from_outputs"] = from_outputs
        return cls((Sentence(_QUOTE, values),))

    def __str__(self) -> str:
        return self.worded()

    def worded(self, hidden: Hidden = NOTHING_HIDDEN) -> str:
        texts = [sentence.worded(hidden) for sentence in self.sentences]
        for index, sentence in enumerate(self.sentences[:-1]):
            # What is said of a hidden task may quote its settings, such as a file's path.
            if sentence.code == HEADING and not hidden.tasks.isdisjoint(sentence.subject):
                texts[index + 1] = _("It is waiting.")
        return " ".join(texts)

    @property
    def is_plain_text(self) -> bool:
        return all(sentence.code == _TEXT for sentence in self.sentences)

    @property
    def named_tasks(self) -> set[TaskRef]:
        return {
            task for each in self.sentences for task in (*each.subject, *each.path, *each.chain)
        }

    @property
    def cause(self) -> str | None:
        """For a wait: a key of what lies at its root, which waits for the same thing share.

        For a task it is `task:ID:DATE`.
        """
        causes = [each.values["cause"] for each in self.sentences if "cause" in each.values]
        return causes[-1] if causes else None

    @property
    def from_outputs(self) -> set[str]:
        return {output for each in self.sentences for output in each.from_outputs}

    @property
    def quoted_task_ids(self) -> set[int]:
        """The ids of the tasks whose settings this detail quotes."""
        return {each.values["task"] for each in self.sentences if each.code == _QUOTE}


class Wording:
    """Gives a code its words. Codes are stored, so one is never renamed or used for other words."""

    def __init__(self, code: str, template: str, if_hidden: str = "") -> None:
        """`if_hidden` replaces the whole sentence for a reader who may not view its `subject`."""
        if _TEMPLATES.setdefault(code, template) != template:
            raise ValueError(f"The code {code} already has another wording.")
        if if_hidden:
            _IF_HIDDEN[code] = if_hidden
        self.code = code

    def __call__(self, **values: Any) -> Detail:
        return Detail((Sentence(self.code, values),))
