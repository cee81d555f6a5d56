"""Judges the outputs of work that has succeeded."""

from collections.abc import Sequence

from dueline.outputs import Outputs
from tasks.masking import mask, storable


def problem_with(outputs: Outputs, declared: Sequence[str], secrets: Sequence[str]) -> str:
    """Why later tasks cannot be given these outputs; empty if they can."""
    if outputs.problem:
        return outputs.problem
    texts = outputs.texts
    for name, text in texts.items():
        if name not in declared:
            return f"It set the output {name}, but declares only: {', '.join(declared)}."
        if text != storable(text):
            return f"The output {name} holds a NUL, or is not UTF-8."
        if text != mask(text, secrets):
            return f"The output {name} holds a secret. Outputs are stored and shown in the clear."
    if unset := [name for name in declared if name not in texts]:
        return f"It did not set the output{'s' if unset[1:] else ''} {', '.join(unset)}."
    return ""
