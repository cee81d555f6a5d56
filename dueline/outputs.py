"""The named outputs that an attempt sets, for later tasks to read."""

from dataclasses import dataclass, field

#: For all the values of one attempt together.
MAX_OUTPUTS_BYTES = 1_000_000
TOO_LARGE = "Its outputs are larger than 1 MB in all."


@dataclass
class Outputs:
    """Nothing here raises: a fault must not break off the work, which a retry would repeat."""

    #: The first fault. It makes a success an error.
    problem: str = ""
    _lines: dict[str, list[str]] = field(default_factory=dict, repr=False)
    _bytes: int = 0

    @property
    def texts(self) -> dict[str, str]:
        return {name: "\n".join(lines) for name, lines in self._lines.items()}

    def add(self, name: str, *texts: str) -> None:
        """Set an output, or add lines to it."""
        lines = self._lines.setdefault(name, [])
        for text in texts:
            self._bytes += len(text.encode(errors="replace")) + bool(lines)
            if self._bytes > MAX_OUTPUTS_BYTES:
                self.refuse(TOO_LARGE)
            # An output that was set empty starts with its first line.
            elif text or lines:
                lines.append(text)

    def refuse(self, problem: str) -> None:
        self.problem = self.problem or problem
